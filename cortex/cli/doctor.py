"""`cortex doctor`."""

import shutil
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Literal

import click

from cortex.cli import frame, serving
from cortex.home import Home

LEAST_FREE_BYTES = 1024**3


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "error"]
    text: str


def _expect(holds: object, good: str, remedy: str, level: Literal["warning", "error"] = "error") -> Finding:
    return Finding("ok", good) if holds else Finding(level, remedy)


@click.command()
@frame.shared_options
def doctor() -> None:
    """Check the set-up and say how to mend it."""
    with frame.instance():
        findings = [*_check_home(Home.current()), *_check_processes(Home.current()), *_check_database()]
    healthy = all(finding.level != "error" for finding in findings)
    lines = [f"{finding.level:<8} {finding.text}" for finding in findings]
    frame.report({"ok": healthy, "findings": list(map(asdict, findings))}, "\n".join(lines))
    sys.exit(not healthy)


def _check_home(home: Home) -> Iterator[Finding]:
    from django.conf import settings

    keys = home.folder("keys")
    private = not keys.stat().st_mode & 0o077
    yield _expect(private, f"Data and keys are in {home.path}.", f"Others can read the keys. Run: chmod 700 {keys}")
    free = shutil.disk_usage(home.path).free
    room = f"{free / 1024**3:.1f} GB of disk is free."
    yield _expect(free >= LEAST_FREE_BYTES, room, f"Only {room} Make room before the database stops.", "warning")
    address = settings.CORTEX_BASE_URL
    yield _expect(
        address.startswith(("https://", "http://127.0.0.1", "http://localhost")),
        f"The address is {address}.",
        f"{address} is not encrypted. Put a TLS proxy in front and set CORTEX_BASE_URL to its https address.",
        "warning",
    )
    yield _expect(not settings.DEBUG, "Debug pages are off.", "Debug pages are on. Unset CORTEX_DEBUG.", "warning")


def _check_processes(home: Home) -> Iterator[Finding]:
    from apps.adapters.formats import ocr
    from apps.core import heartbeats
    from apps.llm import embeddings

    missing = heartbeats.missing()
    yield _expect("redis" not in missing, "Redis answers.", "Redis does not answer. Check CORTEX_REDIS_URL.")
    if frame.is_up():
        yield _expect(
            serving.is_ready(home.port("web")),
            "The web process, the workers and the sealer are running.",
            f"Not running: {', '.join(missing) or 'web'}. The output of `cortex up` says why.",
        )
    else:
        yield Finding("warning", "Cortex is not running in this home. Start it with `cortex up`.")
    yield _expect(
        embeddings.is_ready(),
        "The embedding model is downloaded.",
        "The embedding model is not downloaded, so search matches keywords only. A sync gets it from huggingface.co.",
        "warning",
    )
    lacking = f"OCR is not installed, so scanned PDFs are not read. To read them: pip install '{ocr.EXTRA}'"
    yield Finding("ok", "OCR is installed, so scanned PDFs are read." if ocr.is_installed() else lacking)


def _check_database() -> Iterator[Finding]:
    import psycopg
    from django.db import connection

    try:
        with psycopg.connect(**connection.get_connection_params(), connect_timeout=5) as link:
            version = link.info.server_version // 10000
            vector = link.execute("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'").fetchone()
    except psycopg.Error as error:
        yield Finding("error", f"PostgreSQL cannot be reached. Check CORTEX_DATABASE_URL. {str(error).splitlines()[0]}")
        return
    yield _expect(version >= 15, f"PostgreSQL {version} answers.", f"PostgreSQL {version} is too old: use 15 or later.")
    yield _expect(vector, "It has pgvector.", "PostgreSQL lacks pgvector. Install the extension on that server.")
    if frame.unapplied_migrations():
        yield Finding("warning", "The database is not migrated to this version. `cortex up` does that as it starts.")
    else:
        yield from _check_workspaces()
        yield from _check_neo4j()


def _check_workspaces() -> Iterator[Finding]:
    from apps.core import concerns
    from apps.core.errors import Conflict
    from apps.core.models import Workspace
    from apps.ledger.keys import check_keys

    try:
        check_keys()
    except Conflict as mismatch:
        yield Finding("error", mismatch.detail)
        return
    for workspace in [frame.workspace()] if frame.chosen("workspace") else Workspace.objects.order_by("name"):
        found = [Finding("warning", f"{workspace}: {concern.text}") for concern in concerns.find(workspace.pk)]
        yield from found or [Finding("ok", f"{workspace}: nothing needs attention.")]


def _check_neo4j() -> Iterator[Finding]:
    from django.conf import settings

    from apps.core.models import Workspace
    from apps.graph.projection import status, target

    if settings.CORTEX_NEO4J_URL:
        try:
            with target.connected() as session:
                target.probe(session)
            yield Finding("ok", "Neo4j answers.")
        except target.Trouble as trouble:
            yield Finding("warning", str(trouble))
        known = Workspace.objects.values_list("name", flat=True)
        for name in sorted(set(settings.CORTEX_NEO4J_WORKSPACES).difference(known)):
            yield Finding("warning", f"CORTEX_NEO4J_WORKSPACES names {name}, but there is no such workspace.")
    for projection in status.with_lag().select_related("workspace"):
        if not status.needs_attention(lag := status.lag_of(projection)):  # otherwise it is among the concerns
            yield Finding("ok", f"{projection.workspace}: {lag.summary}")


COMMANDS = [doctor]
