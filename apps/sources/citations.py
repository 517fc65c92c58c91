"""How a result points at its evidence."""

from bisect import bisect_right
from datetime import datetime
from operator import itemgetter
from uuid import UUID

import pydantic
from django.conf import settings
from pydantic import Field

from apps.core.actor import Actor
from apps.sources import masking
from apps.sources.models import CitationPolicy, Source, SourceVersion

NOT_FOR_CITATION = "Not for citation"


class Citation(pydantic.BaseModel):
    label: str
    url: str = Field(description="Opens the cited passage of the cited version, for its readers alone.")
    policy: CitationPolicy
    place: str | None = Field(None, description="The page or heading under which the passage begins.")
    uri: str | None = Field(None, description="Where the source itself is kept. Only under the policy `link`.")
    call_id: UUID | None = Field(None, description="The query that made the version. Only under the policy `query`.")
    version: int
    observed_at: datetime
    start: int = Field(description="Where the passage begins in the version's text, in characters.")
    end: int


def cite(source: Source, version: SourceVersion, start: int, end: int, reader: Actor | None = None) -> Citation:
    """Reads the source's row, ruling and connector, and the version without its text.

    A heading is part of the text, so only a `reader` is given the place.
    """
    policy = source.effective("citation_policy")
    place = _place_at(source, version, start, reader) if reader and policy != CitationPolicy.DO_NOT_CITE else None
    call_id = version.call_id if policy == CitationPolicy.QUERY else None
    if policy == CitationPolicy.DO_NOT_CITE:
        label = NOT_FOR_CITATION
    elif call_id:
        label = f"{source.connector.name}: query {call_id}, run {version.observed_at:%Y-%m-%d %H:%M} UTC"
    else:
        label = f"{source.connector.name}: {source.external_id}, version {version.number}"
    return Citation(
        label=label,
        url=f"{settings.CORTEX_BASE_URL}/sources/versions/{version.pk}/?start={start}&end={end}#passage",
        policy=policy,
        place=place,
        uri=version.uri or None if policy == CitationPolicy.LINK else None,
        call_id=call_id,
        version=version.number,
        observed_at=version.observed_at,
        start=start,
        end=end,
    )


def _place_at(source: Source, version: SourceVersion, offset: int, reader: Actor) -> str | None:
    begun = bisect_right(version.places, offset, key=itemgetter(0))
    if not begun:
        return None
    return masking.part_for_reader(reader, source.connector_id, version.pk, version.places[begun - 1][1])
