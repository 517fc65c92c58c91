"""The embedded PostgreSQL server: loopback only, with a generated password."""

import os
import pwd
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from cortex.local import StartError
from cortex.local.programs import program
from cortex.local.server import Server

SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "max_connections": "200",
    "shared_buffers": "256MB",
    "work_mem": "16MB",
    "maintenance_work_mem": "256MB",
    "random_page_cost": "1.1",
    "jit": "off",
    "timezone": "UTC",
    # Statements and their parameters can hold users' text.
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
}


class Postgres(Server):
    name = "postgres"
    replaced_by = "CORTEX_DATABASE_URL"
    stop_signal = signal.SIGINT  # PostgreSQL's fast shutdown

    @property
    def url(self) -> str:
        return f"postgresql://cortex:{self.home.key('postgres')}@127.0.0.1:{self.home.port(self.name)}/cortex"

    def _answers(self) -> bool:
        lock = self.home.folder("postgres") / "data" / "postmaster.pid"
        return lock.exists() and lock.read_text().split()[-1:] == ["ready"]

    def _spawn(self, port: int, log: IO[bytes]) -> subprocess.Popen[bytes]:
        folder = self.home.folder("postgres")
        if not (folder / "data").exists():
            self._create_cluster()
        # No server of ours is running, and the id in a leftover lock may belong to anything by now.
        (folder / "data" / "postmaster.pid").unlink(missing_ok=True)
        options = [f"--{name}={value}" for name, value in {**SETTINGS, "port": port}.items()]
        with self._unprivileged() as (path, identity):
            return subprocess.Popen(
                [program("postgres"), "-D", f"{path}/data", *options],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **identity,
            )

    def _create_cluster(self) -> None:
        """Builds the cluster aside and renames it, so that an interrupted first start leaves nothing half made."""
        folder = self.home.folder("postgres")
        shutil.rmtree(folder / "draft", ignore_errors=True)
        # The superuser gets no password, so nobody can connect as it; Cortex's role is an ordinary one.
        statements = (
            "CREATE EXTENSION vector\n"
            f"CREATE ROLE cortex LOGIN CREATEDB PASSWORD '{self.home.key('postgres')}'\n"
            "CREATE DATABASE cortex OWNER cortex\n"
        )
        initdb = ["--username=postgres", "--encoding=UTF8", "--locale=C", "--auth=reject", "--no-sync"]
        unicode_aware = ["--locale-provider=builtin", "--builtin-locale=C.UTF-8"]
        with self._unprivileged() as (path, identity):
            data = ["-D", f"{path}/draft"]
            steps: list[tuple[list[str | Path], str]] = [
                ([program("initdb"), *data, *initdb, *unicode_aware], ""),
                ([program("postgres"), "--single", *data, "--exit_on_error=on", "template1"], statements),
                ([program("initdb"), *data, "--sync-only"], ""),
            ]
            for command, text in steps:
                done = subprocess.run(command, input=text, text=True, capture_output=True, check=False, **identity)
                if done.returncode:
                    raise StartError(f"The database could not be created: {done.stderr.strip()}")
        (folder / "draft" / "pg_hba.conf").write_text("host all all 127.0.0.1/32 scram-sha-256\n")
        (folder / "draft").rename(folder / "data")

    @contextmanager
    def _unprivileged(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """The path by which PostgreSQL reaches its folder, and the process options that it runs with."""
        folder = self.home.folder("postgres")
        options: dict[str, Any] = {"cwd": "/", "env": {"LC_ALL": "C", "PATH": os.defpath}}
        if os.geteuid() != 0:
            yield str(folder), options
            return
        # PostgreSQL refuses root, and `nobody` cannot walk through a private home. An inherited
        # descriptor reaches this one folder without opening any above it.
        nobody = pwd.getpwnam("nobody")
        os.chown(folder, nobody.pw_uid, nobody.pw_gid)
        descriptor = os.open(folder, os.O_RDONLY)
        options |= {
            "user": nobody.pw_uid,
            "group": nobody.pw_gid,
            "extra_groups": [],
            "pass_fds": [descriptor],
        }
        try:
            yield f"/proc/self/fd/{descriptor}", options
        finally:
            os.close(descriptor)
