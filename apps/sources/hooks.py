from collections.abc import Iterator
from uuid import UUID

from apps.core import concerns
from apps.core.concerns import Concern
from apps.ledger.recording import PHRASES
from apps.sources.models import Source
from apps.sources.restrictions import RESTRICTED

PHRASES |= {
    "source.restricted": "restricted {name}, like the file that it came from",
    "source.failed": "could not read {name}",
    "source.recovered": "can read {name} again",
    "sources.published": "took in documents from {name}",
    "sources.removed": "removed documents of {name}",
}


@concerns.finders.append
def find_out_of_search(workspace_id: UUID) -> Iterator[Concern]:
    present = Source.objects.filter(workspace_id=workspace_id, removed_at=None)
    for source in present.filter(inherits_readers=False, readers=[])[:5]:
        yield Concern(source, f"The source {source} has no readers. {source.description}".strip())
    for source in present.exclude(problem="").exclude(current=None)[:5]:
        yield Concern(source, f"The source {source} can no longer be read, so it is not searched. {source.problem}")
    unseen = Source.objects.filter(
        workspace_id=workspace_id, current=None, problem="", connector__synced_at__isnull=False
    )
    for source in unseen.filter(RESTRICTED)[:5]:
        yield Concern(source, f"The source {source} has restrictions, but its connector has no such document.")
