"""Provides PostgreSQL with pgvector, and Valkey, from conda-forge."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

from cortex.home import cache_folder
from cortex.local import StartError
from cortex.local.locks import locked

PACKAGES = ["postgresql 18.*", "pgvector 0.8.*", "valkey-server 9.*"]
PREFIX_NAME = "postgresql-18-valkey-9"


def program(name: str) -> Path:
    prefix = cache_folder() / PREFIX_NAME
    finished = prefix / "installed"
    if not finished.exists():
        # A process of its own: the installer's threads and the open umask must not outlive the download.
        installer = subprocess.run([sys.executable, "-P", "-m", __name__], umask=0o022, check=False)
        if not finished.exists():
            raise StartError(
                f"PostgreSQL and Valkey could not be installed from conda-forge (exit {installer.returncode}). "
                "Check the network, or set CORTEX_DATABASE_URL and CORTEX_REDIS_URL to servers of your own."
            )
    return prefix / "bin" / name


async def _install(prefix: Path) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    print("Downloading PostgreSQL and Valkey from conda-forge ...", file=sys.stderr)
    downloads = prefix.parent / "conda"
    records = await solve(
        ["conda-forge"], PACKAGES, gateway=Gateway(downloads), virtual_packages=VirtualPackage.detect()
    )
    await install(records, prefix, cache_dir=downloads, show_progress=False)
    (prefix / "installed").touch()


if __name__ == "__main__":
    cache_folder().mkdir(parents=True, exist_ok=True)
    with locked(cache_folder() / "install.lock"):
        if not (cache_folder() / PREFIX_NAME / "installed").exists():
            asyncio.run(_install(cache_folder() / PREFIX_NAME))
    os._exit(0)  # the installer's native threads can crash an orderly shutdown
