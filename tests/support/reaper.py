"""Waits for its input to close, as it does however `bin/test` ends, and then removes all that the run left."""

import shutil
import sys
from contextlib import suppress
from pathlib import Path

import psutil

scratch = Path(sys.argv[1]).resolve()


def belongs_to_the_run(process):
    """Servers have sessions and environments of their own, but work in their folder. So may a developer's shell."""
    is_server = Path(process.cwd()).is_relative_to(scratch) and not process.terminal()
    return is_server or process.environ().get("TMPDIR") == sys.argv[1]


def kill_leftovers():
    killed = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if belongs_to_the_run(process):
                process.kill()
                killed.append(process)
    return killed


sys.stdin.read()
while killed := kill_leftovers():  # again, since `cortex up` may have restarted one
    psutil.wait_procs(killed, timeout=1)
shutil.rmtree(scratch, ignore_errors=True)
