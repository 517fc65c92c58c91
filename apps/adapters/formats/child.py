"""The parsers' process. It answers one file after another on standard input, which is a socket."""

import json
import os
import resource
import signal
import sys
import threading
import time
from multiprocessing.connection import Connection

from apps.adapters.formats import catalog, clock
from apps.core.errors import CortexError

DEEPEST_CALLS = 3000


def main(parent_id: int, idle_seconds: float) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a dump would leave the document on disk
    sys.setrecursionlimit(DEEPEST_CALLS)
    threading.Thread(target=_follow, args=[parent_id], daemon=True).start()
    parent = Connection(sys.stdin.fileno())
    try:
        while True:
            clock.start(idle_seconds)
            parent.send_bytes(_answer(*parent.recv()))
    except (EOFError, ConnectionError):
        os._exit(0)


def _answer(name: str, content: bytes, encoding: str, seconds: float) -> bytes:
    clock.start(seconds)
    try:
        answer = {"draft": vars(catalog.read(name, content, encoding))}
    except CortexError as error:
        answer = {"problem": error.as_problem()}
    return json.dumps(answer).encode()


def _follow(parent_id: int) -> None:
    while os.getppid() == parent_id:
        time.sleep(0.5)
    os._exit(0)


if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]))
