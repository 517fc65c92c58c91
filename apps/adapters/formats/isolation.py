"""Parses in child processes, so that a crash, a hang or a glut of memory costs one file and not the worker.

They are started by `subprocess`, since `multiprocessing` refuses children to a Celery worker.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Pipe

import psutil

from apps.adapters.formats.draft import Draft
from apps.core.errors import CortexError, Invalid, Timeout, TooLarge, from_problem

LONGEST_SECONDS = 60.0
MOST_MEMORY = 1536 * 1024 * 1024
IDLE_SECONDS = 30.0
MOST_CHILDREN = 2
WATCH_SECONDS = 0.05

# Nothing of this process's own environment, which has its credentials.
ENVIRONMENT = {"ORT_DISABLE_TELEMETRY": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONUTF8": "1"}
INHERITED = ("LD_LIBRARY_PATH", "PYTHONHOME")


class Child:
    def __init__(self) -> None:
        self.link, theirs = Pipe()
        inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-Wignore", "-m", f"{__package__}.child", str(os.getpid()), str(IDLE_SECONDS)],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env=ENVIRONMENT | inherited | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            )
        threading.Thread(target=self.process.wait, daemon=True).start()  # so that one that leaves is no zombie
        self.used_at = time.monotonic()

    @property
    def is_ready(self) -> bool:
        """Alive, and not about to leave for want of work."""
        return time.monotonic() - self.used_at < IDLE_SECONDS * 0.8 and not self.link.poll()

    @property
    def memory(self) -> int:
        with suppress(psutil.Error):
            return psutil.Process(self.process.pid).memory_info().rss
        return 0

    def ask(self, name: str, content: bytes, encoding: str) -> bytes:
        try:
            self.link.send((name, content, encoding, LONGEST_SECONDS))
            while not self.link.poll(WATCH_SECONDS):
                if self.memory > MOST_MEMORY:
                    raise _too_much_memory()
            answer = self.link.recv_bytes()
        except (EOFError, OSError):
            raise _cause_of_end(self.process.wait()) from None
        self.used_at = time.monotonic()
        return answer

    def stop(self) -> None:
        self.process.kill()
        self.link.close()


class Pool:
    def __init__(self) -> None:
        self.forget()
        os.register_at_fork(after_in_child=self.forget)

    def forget(self) -> None:
        self.idle: list[Child] = []
        self.room = threading.Semaphore(MOST_CHILDREN)

    def ask(self, name: str, content: bytes, encoding: str) -> bytes:
        with self.room:
            child = self._take()
            try:
                answer = child.ask(name, content, encoding)
            except BaseException:
                child.stop()
                raise
            if child.memory > MOST_MEMORY // 2:
                child.stop()  # or what this file left behind would count against the next
            else:
                self.idle.append(child)
            return answer

    def _take(self) -> Child:
        with suppress(IndexError):
            while not (child := self.idle.pop()).is_ready:
                child.stop()
            return child
        return Child()


pool = Pool()


def read(name: str, content: bytes, encoding: str) -> Draft:
    answer = json.loads(pool.ask(name, content, encoding))  # never a pickle: the child has handled outside bytes
    if "problem" in answer:
        raise from_problem(answer["problem"])
    return Draft(**answer["draft"])


def _too_much_memory() -> TooLarge:
    return TooLarge(f"Reading it needs more memory than the limit of {MOST_MEMORY // 1024 // 1024:,} MB.")


def _cause_of_end(status: int) -> CortexError:
    match -status:
        case signal.SIGALRM:
            return Timeout(f"Reading it took longer than the limit of {LONGEST_SECONDS:g} seconds.")
        case signal.SIGABRT:  # how the native parsers end when they are refused memory
            return _too_much_memory()
        case signal.SIGSEGV | signal.SIGBUS | signal.SIGILL | signal.SIGTRAP | signal.SIGFPE:
            return Invalid("It is damaged: it crashed the program that reads it.")
    return Timeout("The program that reads it was stopped before it had finished.")
