"""What someone who relies on a source should know, and when they may not rely on it at all."""

from apps.sources.models import Source, Staleness

OUT_OF_DATE = {Staleness.STALE, Staleness.EXPIRED}


def is_too_stale(source: Source, staleness: str) -> bool:
    return staleness in OUT_OF_DATE and source.effective("strict_freshness")


def warnings(source: Source, staleness: str) -> list[str]:
    """Reads only the source's row, its ruling and its connector."""
    found = [f"It is {staleness}." if staleness in OUT_OF_DATE else "", source.gaps, source.limitations]
    return list(filter(None, found))
