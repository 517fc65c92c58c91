"""Provides programs from conda-forge: PostgreSQL with pgvector, and Valkey, unless told otherwise."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from cortex.home import cache_folder
from cortex.local import StartError
from cortex.local.locks import locked


class Bundle(NamedTuple):
    folder: str
    label: str
    packages: list[str]
    alternative: str = ""


SERVERS = Bundle(
    "postgresql-18-valkey-9",
    "PostgreSQL and Valkey",
    ["postgresql 18.*", "pgvector 0.8.*", "valkey-server 9.*"],
    ", or set CORTEX_DATABASE_URL and CORTEX_REDIS_URL to servers of your own",
)


def program(name: str, bundle: Bundle = SERVERS) -> Path:
    prefix = cache_folder() / bundle.folder
    finished = prefix / "installed"
    if not finished.exists():
        # A process of its own: the installer's threads and the open umask must not outlive the download.
        command = [sys.executable, "-P", "-m", __name__, bundle.folder, bundle.label, *bundle.packages]
        installer = subprocess.run(command, umask=0o022, check=False)
        if not finished.exists():
            raise StartError(
                f"{bundle.label} could not be installed from conda-forge (exit {installer.returncode}). "
                f"Check the network{bundle.alternative}."
            )
    return prefix / "bin" / name


async def _install(prefix: Path, label: str, packages: list[str]) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    print(f"Downloading {label} from conda-forge ...", file=sys.stderr)
    downloads = prefix.parent / "conda"
    records = await solve(
        ["conda-forge"], packages, gateway=Gateway(downloads), virtual_packages=VirtualPackage.detect()
    )
    await install(records, prefix, cache_dir=downloads, show_progress=False)
    (prefix / "installed").touch()


if __name__ == "__main__":
    folder, label, *packages = sys.argv[1:]
    cache_folder().mkdir(parents=True, exist_ok=True)
    with locked(cache_folder() / "install.lock"):
        if not (cache_folder() / folder / "installed").exists():
            asyncio.run(_install(cache_folder() / folder, label, packages))
    os._exit(0)  # the installer's native threads can crash an orderly shutdown
