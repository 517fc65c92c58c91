"""Every write to the graph. Callers check that the actor may make it, except where a function says that it does."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from uuid import UUID

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from apps.core import sql
from apps.core.actor import MANAGERS, Actor
from apps.core.errors import Conflict, Invalid
from apps.graph import drafting, vocabulary
from apps.graph.claims import Claim
from apps.graph.drafting import Draft
from apps.graph.models import Assertion, Correction, Entity, Method, Retirement, Status
from apps.ledger.recording import Entry
from apps.sources.models import Source, SourceVersion

_COLUMNS = ", ".join(f'"{name}"' for name in Draft._fields)
_COPY = f"COPY graph_assertion ({_COLUMNS}, workspace_id, extractor, run_id, retirement, changed_in) FROM STDIN"
_ADD_ENTITIES = """
    INSERT INTO graph_entity (workspace_id, number, type, sensitivity)
    SELECT %s, *, 0 FROM unnest(%b::bigint[], %b::text[]) ON CONFLICT DO NOTHING
"""


@dataclass(frozen=True)
class Change:
    workspace_id: UUID
    assertions: Sequence[UUID] = ()
    """Added, decided, retired or erased. Their rows say which."""
    entities: Sequence[int] = ()
    """The numbers of those that were merged, split, classified, or had that undone."""


listeners: list[Callable[[Change], None]] = []
"""Told in the transaction of each change. A workspace's changes take turns, so they commit in the order told.

A change of a source's readers, sensitivity or quarantine writes nothing here, and deleting a connector deletes its
assertions untold.
"""


@dataclass
class Recorded:
    added: int = 0
    retired: int = 0
    dropped: list[tuple[Claim, str]] = field(default_factory=list)
    """Each with the reason."""


@transaction.atomic
def record(
    workspace_id: UUID, extractor: str, said: Mapping[SourceVersion, Iterable[Claim]], run_id: UUID | None = None
) -> Recorded:
    """Each of these versions, as `extractor` reads it, says these things and no others. Give many versions at once.

    What the extractor found in the source before is retired, and people's decisions are carried over to what is said
    again. Doing it twice changes nothing. A version that is no longer its source's current one is passed over.
    A model's claims are checked against the text, and wait if they are unsure or of high value.
    """
    take_turn(workspace_id)
    present = Source.objects.filter(workspace=workspace_id, pk__in=[one.source_id for one in said], removed_at=None)
    current = set(present.order_by().values_list("current", flat=True))
    versions = [version for version in said if version.pk in current]
    recorded, wanted = Recorded(), []
    for version in versions:
        checked = [(claim, claim.fault(version.text)) for claim in said[version]]
        recorded.dropped += [(claim, fault) for claim, fault in checked if fault]
        wanted += drafting.drafts(version, [claim for claim, fault in checked if not fault])
    theirs = Assertion.objects.filter(source__in=[version.source_id for version in versions])
    recorded.added, recorded.retired = _replace(workspace_id, theirs, extractor, wanted, run_id)
    return recorded


@transaction.atomic
def add(actor: Actor, version: SourceVersion, claim: Claim) -> Assertion:
    """One claim of a person (`Method.USER`) or an agent (`Method.MODEL`), on a version that the actor may read.

    Raises `Invalid` if the version does not bear it out. Saying it again returns the same assertion. One that is
    unsure or of high value waits, unless a person who could confirm it makes it.
    """
    take_turn(actor.workspace_id)
    if not Source.objects.filter(current=version, pk=version.source_id, profile__isnull=False).exists():
        raise Invalid("Evidence must be in the current version of a document. This one is not, or is a query's result.")
    if fault := claim.fault(version.text):
        raise Invalid(f"{fault} Nothing was stored.")
    made = [draft._replace(asserted_by=actor.principal.id) for draft in drafting.drafts(version, [claim])]
    theirs = Assertion.objects.filter(source=version.source_id)
    stored = {draft.wording: draft.id for draft in _drafts_of(theirs.filter(extractor="", retired_at=None))}
    if is_new := any(draft.wording not in stored for draft in made):
        made = _as_decided(made, theirs)
        _insert(actor.workspace_id, made, "", None)
        _tell(Change(actor.workspace_id, [draft.id for draft in made]))
        Entry(actor, "graph.asserted", {"status": made[0].status}, made[0].id, source_versions=[version.pk]).record()
    assertion = Assertion.objects.get(pk=made[0].id if is_new else stored[made[0].wording])
    if claim.method == Method.USER and actor.has_role(MANAGERS) and assertion.status != Status.CONFIRMED:
        decide(actor, assertion, confirm=True)
    return assertion


@transaction.atomic
def decide(actor: Actor, assertion: Assertion, *, confirm: bool) -> None:
    """Confirms or rejects an assertion, waiting or served. It holds wherever and whenever its source says the same."""
    take_turn(actor.workspace_id)
    live = _drafts_of(Assertion.objects.filter(source=assertion.source_id, retired_at=None))
    if not (decided := next((draft for draft in live if draft.id == assertion.pk), None)):
        raise Conflict("Its source has changed since, so this assertion is retired.")
    same = {decided.id, *(draft.id for draft in live if draft.matter == decided.matter and not draft.part_of)}
    ids = [draft.id for draft in live if draft.id in same or draft.part_of in same]
    status = Status.CONFIRMED if confirm else Status.REJECTED
    Assertion.objects.filter(pk__in=ids).update(status=status, decided_by=actor.principal.id, decided_at=timezone.now())
    assertion.refresh_from_db()
    _tell(Change(actor.workspace_id, ids))
    Entry(actor, f"graph.{status}", {}, assertion.pk, source_versions=[assertion.version_id]).record()


@transaction.atomic(savepoint=False)
def retire_sources(workspace_id: UUID, source_ids: Collection[UUID]) -> int:
    """For sources that are gone. `apps.graph.following` calls it when one is withdrawn."""
    take_turn(workspace_id)
    theirs = Assertion.objects.filter(Q(source__in=source_ids) | Q(via__in=source_ids), workspace=workspace_id)
    ids = list(theirs.filter(retired_at=None).values_list("pk", flat=True))
    _retire(ids, Retirement.REMOVED)
    _tell(Change(workspace_id, ids))
    return len(ids)


@transaction.atomic(savepoint=False)
def carry_over(workspace_id: UUID, versions: Sequence[SourceVersion]) -> None:
    """What people and agents asserted moves to each new version that still bears it out, and is retired if not."""
    take_turn(workspace_id)
    newest = {version.source_id: version for version in versions}
    theirs = Assertion.objects.filter(source__in=newest)
    # A version's removal is taken back only if its file has returned unchanged.
    was_away = Q(retirement=Retirement.REMOVED, erased_at=None, version__removed_at=None)
    was_away &= Q(version__number=F("source__current__number") - 1)
    drafts = _drafts_of(theirs.filter(Q(retired_at=None) | was_away, extractor=""))
    earlier = SourceVersion.objects.only("text").in_bulk({draft.version_id for draft in drafts})
    moved = [
        draft
        for group in drafting.groups(drafts)
        for draft in drafting.moved(group, earlier[group[0].version_id].text, newest[group[0].source_id])
    ]
    _replace(workspace_id, theirs, "", drafting.renumbered(moved), None)


@transaction.atomic(savepoint=False)
def erase(workspace_id: UUID, assertions: QuerySet[Assertion]) -> None:
    """Takes the text out of assertions whose version has lost its own."""
    take_turn(workspace_id)
    if ids := list(assertions.filter(workspace=workspace_id, erased_at=None).values_list("pk", flat=True)):
        _retire(ids, Retirement.DROPPED)
        Assertion.objects.filter(pk__in=ids).update(value="", words="", quote="", erased_at=timezone.now())
        _tell(Change(workspace_id, ids))


@transaction.atomic
def correct(actor: Actor, entity: int, *, into: int | None = None, sources: Collection[UUID] = ()) -> Correction:
    """Merges `entity` into another, or splits off what `sources` say of it as a new entity, the result's `into`."""
    take_turn(actor.workspace_id)
    kind = Correction.Kind.SPLIT if into is None else Correction.Kind.MERGE
    made = Correction(workspace_id=actor.workspace_id, kind=kind, entity=entity, sources=sorted(sources))
    made.into = vocabulary.number_of(vocabulary.type_of(entity), str(made.pk)) if into is None else into
    made.made_by = actor.principal.id
    made.save()
    _add_entities(actor.workspace_id, {made.into})
    if into is None:
        level = Entity.objects.filter(workspace=actor.workspace_id, number=entity).values("sensitivity")
        Entity.objects.filter(workspace=actor.workspace_id, number=made.into).update(sensitivity=level)
    _corrected(actor, made, "graph.split" if into is None else "graph.merged")
    return made


@transaction.atomic
def undo(actor: Actor, correction: Correction) -> None:
    take_turn(actor.workspace_id)
    standing = Correction.objects.filter(pk=correction.pk, undone_at=None)
    if not standing.update(undone_by=actor.principal.id, undone_at=timezone.now()):
        raise Conflict(f"This {correction.kind} has been undone already.")
    correction.refresh_from_db()
    _corrected(actor, correction, "graph.undone")


@transaction.atomic
def classify(actor: Actor, numbers: Collection[int], sensitivity: int) -> None:
    """Below this clearance the entities do not exist, whatever sources one may read."""
    take_turn(actor.workspace_id)
    Entity.objects.filter(workspace=actor.workspace_id, number__in=numbers).update(sensitivity=sensitivity)
    _tell(Change(actor.workspace_id, entities=list(numbers)))
    Entry(actor, "graph.classified", {"count": len(numbers), "sensitivity": sensitivity}).record()


def take_turn(workspace_id: UUID) -> None:
    sql.lock_until_commit(f"graph:{workspace_id}")


def _corrected(actor: Actor, correction: Correction, event: str) -> None:
    _tell(Change(actor.workspace_id, entities=[correction.entity, correction.into]))
    Entry(actor, event, {"kind": correction.kind}, correction.pk).record()


def _replace(
    workspace_id: UUID, theirs: QuerySet[Assertion], extractor: str, wanted: list[Draft], run_id: UUID | None
) -> tuple[int, int]:
    stored = _drafts_of(theirs.filter(extractor=extractor, retired_at=None))
    new, old = drafting.difference(wanted, stored)
    said = {draft.saying for draft in wanted} if old else set()
    _retire([draft.id for draft in old if draft.saying in said], Retirement.RESTATED)
    _retire([draft.id for draft in old if draft.saying not in said], Retirement.DROPPED)
    if new:
        _insert(workspace_id, _as_decided(new, theirs) if extractor else new, extractor, run_id)
    _tell(Change(workspace_id, [draft.id for draft in (*old, *new)]))
    return len(new), len(old)


def _as_decided(drafts: list[Draft], theirs: QuerySet[Assertion]) -> list[Draft]:
    decided = theirs.filter(decided_at__isnull=False, part_of=None).order_by("decided_at")
    decisions = {draft.matter: draft for draft in _drafts_of(decided)}
    if not decisions:
        return drafts
    by_id = {draft.id: decisions.get(draft.matter) for draft in drafts}

    def following(draft: Draft, one: Draft | None) -> Draft:
        if one and draft.part_of and one.status == Status.CONFIRMED:  # nobody has seen the names that it has now
            return draft._replace(status=Status.ACCEPTED.value)
        return draft._replace(status=one.status, decided_by=one.decided_by, decided_at=one.decided_at) if one else draft

    return [following(draft, by_id.get(draft.part_of or draft.id)) for draft in drafts]


def _drafts_of(assertions: QuerySet[Assertion]) -> list[Draft]:
    return [Draft(*row) for row in assertions.values_list(*Draft._fields)]


def _insert(workspace_id: UUID, drafts: list[Draft], extractor: str, run_id: UUID | None) -> None:
    _add_entities(workspace_id, {draft.subject for draft in drafts})
    [(this_transaction,)] = sql.query("SELECT pg_current_xact_id()::text")
    shared = (workspace_id, extractor, run_id, "", this_transaction)
    with sql.copy_in(_COPY) as copy:
        for draft in drafts:
            copy.write_row(draft + shared)


def _add_entities(workspace_id: UUID, numbers: set[int]) -> None:
    sql.query(_ADD_ENTITIES, [workspace_id, list(numbers), [vocabulary.type_of(one).value for one in numbers]])


def _retire(ids: list[UUID], why: Retirement) -> None:
    if ids:
        statement = "UPDATE graph_assertion SET retired_at = %s, retirement = %s WHERE id = ANY(%b)"
        sql.query(f"{statement} AND retired_at IS NULL", [timezone.now(), why.value, ids])


def _tell(change: Change) -> None:
    for listener in listeners if change.assertions or change.entities else ():
        listener(change)
