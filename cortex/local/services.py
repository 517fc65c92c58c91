"""Shares the embedded servers between commands: the first to come starts them, the last to go stops them."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager

from cortex.home import Home
from cortex.local.locks import locked, try_exclusive
from cortex.local.postgres import Postgres
from cortex.local.server import Server
from cortex.local.valkey import Valkey


class Services:
    def __init__(self, home: Home) -> None:
        self._run = home.folder("run")
        self.servers: list[Server] = [kind(home) for kind in (Postgres, Valkey) if not os.environ.get(kind.replaced_by)]

    def ensure_running(self) -> None:
        with locked(self._run / "services.lock"):
            for server in self.servers:
                server.ensure_running()

    @contextmanager
    def in_use(self) -> Iterator["Services"]:
        with (self._run / "users.lock").open("a") as users:
            fcntl.flock(users, fcntl.LOCK_SH)
            try:
                self.ensure_running()
                yield self
            finally:
                if try_exclusive(users):
                    for server in self.servers:
                        server.stop()
