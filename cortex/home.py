"""Where an instance keeps its data and keys, and where downloads are cached."""

import json
import os
import random
import secrets
import socket
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

_package = Path(__file__).parent
# A wheel carries templates, static files and fixtures inside the package; a checkout has them beside it.
ASSETS = _package if (_package / "templates").is_dir() else _package.parent


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def current(cls) -> "Home":
        path = Path(os.environ.get("CORTEX_HOME") or platformdirs.user_data_dir("cortex")).expanduser()
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        return cls(path.resolve())

    def folder(self, name: str) -> Path:
        folder = self.path / name
        folder.mkdir(mode=0o700, exist_ok=True)
        return folder

    def key(self, name: str) -> str:
        """A 256-bit key in hex, generated on first use."""
        return _read_or_create(self.folder("keys") / name, lambda: secrets.token_hex(32))

    def port(self, name: str) -> int:
        """The loopback port of an embedded server, chosen on first use."""
        return int(_read_or_create(self.folder("run") / f"{name}.port", lambda: str(free_port())))

    def claim_port(self, name: str) -> int:
        """Like `port`, but moves to another if some other program has taken it."""
        if not port_is_free(self.port(name)):
            self.remember(f"{name}.port", free_port())
        return self.port(name)

    def remember(self, name: str, value: object) -> None:
        path = self.folder("run") / name
        _draft(path, json.dumps(value)).replace(path)

    def recall(self, name: str) -> Any:
        path = self.folder("run") / name
        return json.loads(path.read_text()) if path.exists() else None


def cache_folder() -> Path:
    # PostgreSQL runs unprivileged, so root's copy of it cannot live in root's private home.
    default = platformdirs.site_cache_dir if os.geteuid() == 0 else platformdirs.user_cache_dir
    return Path(os.environ.get("CORTEX_CACHE") or default("cortex")).expanduser().resolve()


def port_is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def port_answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def free_port() -> int:
    # Below the range from which the kernel numbers outgoing connections, so it is still free at a restart.
    return next(port for port in random.sample(range(20000, 32000), 1000) if port_is_free(port))


def _draft(path: Path, text: str) -> Path:
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
        draft.write(text)
        draft.flush()
        os.fsync(draft.fileno())
    return Path(draft.name)


def _read_or_create(path: Path, create: Callable[[], str]) -> str:
    if not path.exists():
        draft = _draft(path, create())
        try:
            path.hardlink_to(draft)  # fails if another process got there first, whose value then stands
        except FileExistsError:
            pass
        finally:
            draft.unlink()
    return path.read_text().strip()
