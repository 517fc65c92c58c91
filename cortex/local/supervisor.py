"""Keeps Cortex's processes and the embedded servers running until it is told to stop."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

from cortex.local import StartError
from cortex.local.services import Services

STOP_SECONDS = 20
LONGEST_PAUSE = 15


class Child:
    """One role of `cortex.local.roles`, in a process group of its own."""

    _process: subprocess.Popen[bytes]
    _started: float
    _restart_at: float | None

    def __init__(self, role: str) -> None:
        self.role = role
        self._pause = 0.0
        self._start()

    def restart_if_dead(self) -> None:
        if self._process.poll() is None:
            return
        if self._restart_at is None:
            self.kill()
            # One that keeps dying at once is restarted ever more slowly.
            lived_long = time.monotonic() - self._started > 30
            self._pause = 0 if lived_long else min(self._pause * 2 + 0.25, LONGEST_PAUSE)
            self._restart_at = time.monotonic() + self._pause
            print(f"{self.role} exited with status {self._process.returncode}; restarting it.", file=sys.stderr)
        if time.monotonic() >= self._restart_at:
            self._start()

    def ask_to_stop(self) -> None:
        self._process.terminate()

    def await_stop(self, deadline: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(max(0, deadline - time.monotonic()))
        if self._restart_at is None:
            self.kill()

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()

    def _start(self) -> None:
        self._restart_at = None
        self._started = time.monotonic()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "cortex.local.roles", self.role],
            stdin=subprocess.PIPE,  # the child exits when this closes, so that it never outlives us
            stdout=sys.stderr,
            start_new_session=True,
        )


class Supervisor:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._children: list[Child] = []

    def __enter__(self) -> "Supervisor":
        return self

    def __exit__(self, *exception: object) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        for child in self._children:
            child.ask_to_stop()
        deadline = time.monotonic() + STOP_SECONDS
        for child in self._children:
            child.await_stop(deadline)

    def start(self, *roles: str) -> None:
        self._children += map(Child, roles)

    def tend(self) -> None:
        """Restarts whatever has died, then pauses briefly."""
        for server in self._services.servers:
            if not server.process():
                print(f"{server.name} has stopped; restarting it.", file=sys.stderr)
                try:
                    self._services.ensure_running()
                except StartError as error:
                    print(error, file=sys.stderr)
        for child in self._children:
            child.restart_if_dead()
        time.sleep(0.1)
