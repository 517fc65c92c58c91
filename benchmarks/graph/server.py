"""Neo4j Community on loopback, for the benchmark and the tests. Maven resolves it once, into the cache."""

import os
import re
import secrets
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import neo4j

from cortex.home import cache_folder, free_port, port_answers
from cortex.local import StartError
from cortex.local.locks import locked
from cortex.local.programs import Bundle, program

VERSION = "5.26.30"
JAVA = Bundle("openjdk-17-maven-3", "Java and Maven", ["openjdk 17.*", "maven 3.*"])
PROJECT = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>cortex</groupId><artifactId>peer</artifactId><version>1</version>
  <dependencies><dependency>
    <groupId>org.neo4j</groupId><artifactId>neo4j</artifactId><version>{VERSION}</version>
  </dependency></dependencies>
</project>"""
START_SECONDS = 300
# As in the neo4j.conf that Neo4j ships. Without them its page cache takes a slower path.
OPENED = [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in ("java.nio", "java.io", "sun.nio.ch")]


class Server(NamedTuple):
    port: int
    password: str

    @property
    def url(self) -> str:
        return f"bolt://127.0.0.1:{self.port}"

    def driver(self) -> neo4j.Driver:
        return neo4j.GraphDatabase.driver(
            self.url, auth=("neo4j", self.password), telemetry_disabled=True, notifications_min_severity="OFF"
        )


@contextmanager
def running(folder: Path, java_options: list[str], settings: Mapping[str, str]) -> Iterator[Server]:
    java, server = _java(), Server(free_port(), secrets.token_urlsafe())
    fixed = {
        "server.bolt.enabled": "true",
        "server.bolt.listen_address": f"127.0.0.1:{server.port}",
        "server.http.enabled": "false",
        "dbms.security.auth_enabled": "true",
        "dbms.usage_report.enabled": "false",
    }
    (folder / "neo4j.conf").write_text("".join(f"{key}={value}\n" for key, value in {**settings, **fixed}.items()))
    command = [*java, *java_options, "org.neo4j.server.CommunityEntryPoint"]
    command += [f"--home-dir={folder}", f"--config-dir={folder}"]
    with (folder / "log").open("w") as log, subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process:
        try:
            deadline = time.monotonic() + START_SECONDS
            while not port_answers(server.port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"Neo4j did not start:\n{(folder / 'log').read_text()[-3000:]}")
                time.sleep(0.1)
            with server._replace(password="neo4j").driver() as driver:  # noqa: S106 - every new server's
                change = "ALTER CURRENT USER SET PASSWORD FROM 'neo4j' TO $password"
                driver.execute_query(change, password=server.password, database_="system")
            yield server
        finally:
            process.kill()


def import_files(folder: Path, *options: str) -> None:
    """`neo4j-admin database import`, before the server first runs in that folder."""
    (folder / "neo4j.conf").touch()
    command = [*_java(), "org.neo4j.cli.AdminTool", "database", "import", "full", "neo4j", "--verbose", *options]
    home = {"NEO4J_HOME": str(folder), "NEO4J_CONF": str(folder)}
    subprocess.run(command, cwd=folder, env=home, stdout=subprocess.DEVNULL, check=True)


def _java() -> list[str]:
    java, maven = _java_and_maven()
    return [str(java), *OPENED, "-cp", f"{_libraries(java, maven)}/*"]


def _java_and_maven() -> tuple[Path, Path]:
    """The machine's own, if Neo4j runs on that Java."""
    java, maven = shutil.which("java"), shutil.which("mvn")
    if java and maven:
        said = subprocess.run([java, "-version"], capture_output=True, text=True, check=False).stderr
        if re.search(r'version "(17|21)\b', said):
            return Path(java), Path(maven)
    return program("java", JAVA), program("mvn", JAVA)


def _libraries(java: Path, maven: Path) -> Path:
    folder = cache_folder() / "peers" / f"neo4j-{VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder / "install.lock"):
        if not (folder / "installed").exists():
            with tempfile.TemporaryDirectory() as scratch:
                Path(scratch, "pom.xml").write_text(PROJECT)
                copy = ["org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"]
                copy += [f"-Dmaven.repo.local={scratch}/repository", f"-DoutputDirectory={folder}"]
                environment = os.environ | {"PATH": f"{java.parent}{os.pathsep}{os.environ['PATH']}"}
                done = subprocess.run(
                    [maven, "--batch-mode", "--quiet", *copy],
                    cwd=scratch,
                    env=environment,
                    capture_output=True,
                    text=True,
                    check=False,
                )
            if done.returncode:
                raise StartError(f"Maven could not fetch Neo4j {VERSION}: {(done.stdout or done.stderr)[:500]}")
            (folder / "installed").touch()
    return folder
