"""How a result points at its evidence."""

from datetime import datetime

import pydantic
from django.conf import settings

from apps.sources.models import Source, SourceVersion


class Citation(pydantic.BaseModel):
    label: str
    url: str = pydantic.Field(description="Opens the cited passage of the cited version.")
    version: int
    observed_at: datetime
    start: int = pydantic.Field(description="Where the passage begins in the version's text, in characters.")
    end: int


def cite(source: Source, version: SourceVersion, start: int, end: int) -> Citation:
    return Citation(
        label=f"{source.connector.name}: {source.external_id}, version {version.number}",
        url=f"{settings.CORTEX_BASE_URL}/sources/versions/{version.pk}/?start={start}&end={end}#passage",
        version=version.number,
        observed_at=version.observed_at,
        start=start,
        end=end,
    )
