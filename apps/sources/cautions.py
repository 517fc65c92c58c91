"""What someone who relies on a source should know, and when they may not rely on it at all.

These read only the source's row, its ruling and its connector.
"""

from apps.connectors.kinds import Permission
from apps.core.errors import StaleEvidence
from apps.sources import freshness
from apps.sources.models import CitationPolicy, Source, Staleness, Trust

OUT_OF_DATE = {Staleness.STALE, Staleness.EXPIRED}


def is_too_stale(source: Source, staleness: str) -> bool:
    return staleness in OUT_OF_DATE and source.effective("strict_freshness")


def require_fresh(source: Source, staleness: str) -> None:
    if is_too_stale(source, staleness):
        raise StaleEvidence(f"{_age(source, staleness)} It may be used only while it is fresh.")


def warnings(source: Source, staleness: str) -> list[str]:
    """A connector that is down has a warning of its own, in `connectors.health`."""
    is_partial = source.gaps or source.permission == Permission.PARTIAL
    found = [
        staleness in OUT_OF_DATE and _age(source, staleness),
        source.problem and "This source cannot be read at present, so its text may no longer hold.",
        is_partial and f"Only part of this source could be read. {source.gaps}".strip(),
        source.effective("trust") == Trust.UNVERIFIED and "This source is unverified.",
        source.effective("citation_policy") == CitationPolicy.DO_NOT_CITE and "This source must not be cited.",
        source.limitations and f"Known limitations: {source.limitations}",
    ]
    return [warning for warning in found if warning]


def _age(source: Source, staleness: str) -> str:
    state = "has expired" if staleness == Staleness.EXPIRED else "is stale"
    return f"This source {state}: it was last observed on {freshness.observed(source):%Y-%m-%d at %H:%M} UTC."
