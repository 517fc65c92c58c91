"""A source that may hold restricted content in a wider place has no readers until someone decides.

Its `closure` keeps the file that it is like, the access that this had, and the readers that it had itself, if any.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple, Self

from django.db.models import QuerySet
from django.template.defaultfilters import pluralize

from apps.connectors.models import Connector
from apps.core.actor import EVERYONE, MANAGERS, Actor
from apps.identity.models import Principal
from apps.ledger import changes
from apps.ledger.recording import Entry
from apps.notices.sending import notify
from apps.sources.models import Source
from apps.sources.models.source import CLOSED

PAGE = "/admin/sources/source/?closed=yes"


class Access(NamedTuple):
    """Audiences are compared by name, since a group's members change."""

    readers: list[str]
    sensitivity: int

    @classmethod
    def of_place(cls, source: Source) -> Self:
        """What it has, or would have if it were not closed."""
        readers = source.effective_readers
        if source.closure and (readers := source.closure["own_readers"]) is None:
            ruling = source.ruling
            readers = (ruling if ruling and ruling.sets("readers") else source.connector).readers
        return cls(readers, source.effective_sensitivity)

    @classmethod
    def owed_to(cls, source: Source) -> Self:
        """The most that its content may have."""
        place = cls.of_place(source)
        return cls.narrowest([place, cls(*source.closure["limit"])]) if source.closure else place

    @classmethod
    def narrowest(cls, several: Iterable[Self]) -> Self:
        audiences, levels = zip(*several, strict=True)
        return cls(reduce(_common, audiences), max(levels))

    def is_within(self, other: Self) -> bool:
        no_more_readers = EVERYONE in other.readers or set(self.readers) <= set(other.readers)
        return not self.readers or (no_more_readers and self.sensitivity >= other.sensitivity)


def _common(ours: list[str], theirs: list[str]) -> list[str]:
    if EVERYONE in ours or EVERYONE in theirs:
        return theirs if EVERYONE in ours else ours
    return [key for key in ours if key in theirs]


def close(source: Source, origin: Source, limit: Access) -> bool:
    """Returns False if it was closed already."""
    if earlier := source.closure:
        source.overwrite(closure=earlier | {"limit": Access.narrowest([limit, Access(*earlier["limit"])])})
        return False
    own_readers = None if source.inherits_readers else source.readers
    closure = {"like": origin.external_id, "limit": limit, "own_readers": own_readers}
    source.overwrite(inherits_readers=False, readers=[], closure=closure)
    _record(source, "source.closed", like=origin.external_id)
    return True


def announce(connector: Connector, closed: Sequence[Source]) -> None:
    """Owners hear of it, and those who can decide. By number only, since a notice may leave Cortex."""
    if not closed:
        return
    members = Principal.objects.filter(workspace=connector.workspace_id, suspended=False)
    managers = set(members.filter(roles__overlap=sorted(MANAGERS)).values_list("pk", flat=True))
    count = f"{len(closed):,} source{pluralize(len(closed))}"
    subject = f"Closed until someone chooses readers: {count} of {connector}, which may hold restricted content"
    notify(connector.workspace_id, managers, "source.closed", subject, PAGE)
    for owner_id, source in {source.effective("owner_id"): source for source in closed}.items():
        if owner_id and owner_id not in managers:
            notify(connector.workspace_id, [owner_id], "source.closed", subject, f"/sources/{source.pk}/")


def reopen_covered(connector: Connector) -> None:
    """After a change of rules: those whose place is now as narrow as the one that their content came from."""
    for source in connector.sources.filter(CLOSED).select_related("ruling").iterator():
        place = Access.of_place(source)
        if place.readers and place.is_within(Access.owed_to(source)):
            source.overwrite(**_reopened(source))
            _record(source, "source.reopened")


def reopen(actor: Actor, sources: QuerySet[Source]) -> tuple[int, int]:
    """Gives the closed ones the readers of their place. Returns how many have them, and how many wait for an admin."""
    closed, proposed = list(sources.filter(CLOSED, workspace=actor.workspace_id, removed_at=None)), 0
    for source in closed:
        vars(source).update(_reopened(source))
        try:
            changes.save(actor, source)
        except changes.Proposed:
            proposed += 1
    return len(closed) - proposed, proposed


def _reopened(source: Source) -> dict[str, object]:
    own = source.closure["own_readers"] if source.closure else None
    return {"inherits_readers": own is None, "readers": own or [], "closure": None}


def _record(source: Source, event: str, **details: object) -> None:
    told = {"name": source.external_id, **details}
    Entry(Actor.system(source.workspace_id), event, told, source.pk, source.connector_id).record()
