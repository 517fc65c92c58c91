"""The embedded Valkey server: loopback only, with a generated password, and nothing on disk."""

import subprocess
from typing import IO

from cortex.home import port_answers
from cortex.local.programs import program
from cortex.local.server import Server


class Valkey(Server):
    name = "valkey"
    replaced_by = "CORTEX_REDIS_URL"

    @property
    def url(self) -> str:
        return f"redis://:{self.home.key('valkey')}@127.0.0.1:{self.home.port(self.name)}/0"

    def _answers(self) -> bool:
        return port_answers(self.home.port(self.name))

    def _spawn(self, port: int, log: IO[bytes]) -> subprocess.Popen[bytes]:
        # In a file of a private folder, since every user can read a command line.
        folder = self.home.folder("run")
        (folder / "valkey.conf").write_text(
            f'bind 127.0.0.1\nport {port}\nrequirepass {self.home.key("valkey")}\nsave ""\n'
            "maxmemory-policy noeviction\nloglevel warning\n"
        )
        return subprocess.Popen(
            [program("valkey-server"), "valkey.conf"],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
