from uuid import UUID

from pydantic import Field

from apps.connectors import health
from apps.core.actor import Actor, Capability
from apps.core.errors import NotFound
from apps.core.registry import Evidence, Input, Output, tool
from apps.sources import masking
from apps.sources.citations import Citation, cite
from apps.sources.models import SourceVersion

LONGEST_READ = 100_000


class ReadRequest(Input):
    version_id: UUID = Field(description="From a search hit.")
    start: int = Field(0, ge=0, description="The first character to return.")
    length: int = Field(20_000, ge=1, le=LONGEST_READ)


class SourceText(Output):
    source_id: UUID
    external_id: str
    title: str
    text: str
    total_length: int
    current_version_id: UUID | None
    citation: Citation
    warnings: list[str]


@tool(Capability.READ, listed_for_agents=True)
def source_read(actor: Actor, arguments: ReadRequest) -> SourceText:
    """Read the text of a document version that a search has cited, a part at a time."""
    versions = SourceVersion.objects.visible_to(actor).select_related("source__connector")
    version = versions.filter(pk=arguments.version_id).first()
    if version is None:
        raise NotFound("There is no such version, or you may not read it.")
    source = version.source
    whole = "" if source.removed_at else masking.for_reader(actor, source.connector_id, version.text)
    start = min(arguments.start, len(whole))
    end = min(start + arguments.length, len(whole))
    warnings = [health.warning(source.connector)]
    if source.removed_at:
        warnings.append(f"This source was removed on {source.removed_at:%Y-%m-%d}, so its text is not shown.")
    elif source.problem:
        warnings.append("This source has changed and cannot be read at present, so this text may no longer hold.")
    elif source.current_id != version.pk:
        warnings.append("A newer version of this source exists.")
    return SourceText(
        source_id=source.pk,
        external_id=source.external_id,
        title=masking.for_reader(actor, source.connector_id, version.title),
        text=whole[start:end],
        total_length=len(whole),
        current_version_id=None if source.removed_at else source.current_id,
        citation=cite(source, version, start, end, actor),
        warnings=list(filter(None, warnings)),
    ).drawn_from(
        Evidence(
            {"external_id": source.external_id, "start": start, "end": end},
            [version.pk],
            source.effective_sensitivity,
        )
    )
