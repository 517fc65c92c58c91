"""A folder's list and read tools.

They answer from what the last sync read, so every answer cites a version, and no path that a caller gives
ever reaches the file system.
"""

import inspect
import posixpath
from datetime import datetime
from typing import Any
from uuid import UUID

import pydantic
from django.db.models import F, QuerySet
from pydantic import Field

from apps.connectors import health
from apps.connectors.kinds import Answer, Invocation, Link
from apps.connectors.models import Connector
from apps.core import jsontext
from apps.core.actor import Actor
from apps.core.errors import Invalid, NotFound
from apps.core.registry import Evidence, Input, Output, messages_by_field
from apps.sources import cautions, freshness
from apps.sources.models import Source
from apps.sources.tools import LONGEST_READ, ReadRequest, SourceText, source_read


class ListFiles(Input):
    folder: str = Field("", max_length=4096, description="A folder within this one. If empty, all of it.")
    after: str = Field("", max_length=4096, description="To continue a list: its `next_after`.")
    limit: int = Field(200, ge=1, le=1000)


class ReadFile(Input):
    path: str = Field(max_length=4096, description="Within the folder, as the list gives it.")
    start: int = Field(0, ge=0, description="The first character to return.")
    length: int = Field(20_000, ge=1, le=LONGEST_READ)


class File(pydantic.BaseModel):
    path: str
    title: str
    version_id: UUID
    observed_at: datetime
    warnings: list[str]


class Files(Output):
    files: list[File]
    next_after: str | None
    warnings: list[str]


def list_files(link: Link, invocation: Invocation, arguments: ListFiles) -> Files:
    """List the documents that you may read in this folder and its subfolders."""
    connector, folder = Connector.objects.get(pk=link.connector_id), _within(link, arguments.folder)
    found = _readable(link, invocation.actor).filter(
        external_id__startswith=f"{folder}/" if folder else "", external_id__gt=arguments.after
    )
    described = found.select_related("connector", "ruling").annotate(
        title=F("current__title"), taken_at=F("current__observed_at"), staleness=freshness.staleness()
    )
    rows: list[Any] = list(described[: arguments.limit + 1])
    shown = rows[: arguments.limit]
    files = [
        File(
            path=source.external_id,
            title=source.title,
            version_id=source.current_id,
            observed_at=source.taken_at,
            warnings=cautions.warnings(source, source.staleness),
        )
        for source in shown
    ]
    # A title is content, so it counts toward ceilings. But to list a file is not to read it.
    sensitivity = max((source.effective_sensitivity for source in shown), default=None)
    # Only a call with a key stores its result, which must then be withheld from whoever loses a file.
    stored = [file.version_id for file in files] if invocation.effect_key else []
    return Files(
        files=files,
        next_after=files[-1].path if len(rows) > len(shown) else None,
        warnings=list(filter(None, [health.warning(connector)])),
    ).drawn_from(Evidence({"folder": folder}, stored, sensitivity))


def read_file(link: Link, invocation: Invocation, arguments: ReadFile) -> SourceText:
    """Read a document of this folder, a part at a time, with a citation."""
    source = _readable(link, invocation.actor).filter(external_id=_within(link, arguments.path)).first()
    if source is None or source.current_id is None:
        raise NotFound(f"{link.name} has no such document, or you may not read it.")
    return source_read(
        invocation.actor, ReadRequest(version_id=source.current_id, start=arguments.start, length=arguments.length)
    )


TOOLS: dict[str, tuple[Any, type[Input]]] = {"list": (list_files, ListFiles), "read": (read_file, ReadFile)}


def definitions() -> list[dict[str, Any]]:
    return [
        {"name": name, "description": inspect.getdoc(handler), "inputSchema": model.model_json_schema()}
        for name, (handler, model) in TOOLS.items()
    ]


def run(link: Link, invocation: Invocation) -> Answer:
    handler, model = TOOLS[invocation.definition["name"]]
    try:
        arguments = model.model_validate(invocation.arguments)
    except pydantic.ValidationError as error:
        raise Invalid.from_fields(messages_by_field(error)) from None
    output = handler(link, invocation, arguments)
    facts = output.model_dump(mode="json")
    content = [{"type": "text", "text": jsontext.dumps(facts)}]
    return Answer({"content": content, "structuredContent": facts, "isError": False}, output.evidence)


def _readable(link: Link, actor: Actor) -> QuerySet[Source]:
    present = Source.objects.filter(connector=link.connector_id, removed_at=None, current__isnull=False)
    return present.filter(Source.readable(actor))


def _within(link: Link, path: str) -> str:
    """As sources are named. A path that leads out of the folder names none of them."""
    relative = posixpath.normpath("./" + f"{path}/".removeprefix(f"{link.config.address}/"))
    return "" if relative == "." else relative
