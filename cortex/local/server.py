"""What the embedded servers have in common: being found, started and stopped."""

import json
import signal
import subprocess
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import IO, ClassVar

import psutil

from cortex.home import Home
from cortex.local import StartError

START_SECONDS = 120  # long enough for crash recovery


class Server(ABC):
    name: ClassVar[str]
    replaced_by: ClassVar[str]
    stop_signal: ClassVar[signal.Signals] = signal.SIGTERM

    def __init__(self, home: Home) -> None:
        self.home = home
        self._child: subprocess.Popen[bytes] | None = None

    @property
    @abstractmethod
    def url(self) -> str: ...

    @abstractmethod
    def _spawn(self, port: int, log: IO[bytes]) -> subprocess.Popen[bytes]: ...

    @abstractmethod
    def _answers(self) -> bool: ...

    @property
    def log_path(self) -> Path:
        return self.home.folder("logs") / f"{self.name}.log"

    def process(self) -> psutil.Process | None:
        """The running server, whichever command started it."""
        if self._child:
            self._child.poll()
        with suppress(psutil.Error, FileNotFoundError):
            pid, started = json.loads((self.home.folder("run") / f"{self.name}.pid").read_text())
            process = psutil.Process(pid)
            # Process ids are reused, so the start time must match too.
            if abs(process.create_time() - started) < 2 and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None

    def ensure_running(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        attempts = 0
        while not (self.process() and self._answers()):
            if not self.process():
                # Children of a killed server take a moment to leave, and block a new one until they do.
                time.sleep(0.5 * attempts)
                attempts += 1
                self._start()
            if attempts > 5 or time.monotonic() > deadline:
                self.stop()
                last_lines = self.log_path.read_text(errors="replace").splitlines()[-5:]
                raise StartError("\n".join([f"{self.name} did not start. From {self.log_path}:", *last_lines]))
            time.sleep(0.03)

    def stop(self) -> None:
        if process := self.process():
            process.send_signal(self.stop_signal)
            deadline = time.monotonic() + 30
            while self.process() and time.monotonic() < deadline:
                time.sleep(0.02)

    def _start(self) -> None:
        with self.log_path.open("ab") as log:
            self._child = self._spawn(self.home.claim_port(self.name), log)
        pid = self._child.pid
        self.home.remember(f"{self.name}.pid", [pid, psutil.Process(pid).create_time()])
