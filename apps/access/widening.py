"""The guard on the one save path: where there are several admins, nobody widens their own access alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol, Self, runtime_checkable
from uuid import UUID

from apps.access import admins, proposals, reach
from apps.access.reach import Reach
from apps.approvals.models import ApprovalPolicy, ApprovalRule
from apps.connectors.models import Connector, ToolBinding
from apps.core.actor import Actor
from apps.core.models import Record
from apps.grants.models import Grant
from apps.identity.models import Principal, Token
from apps.ledger.changes import Change
from apps.sources.models import Source, SourceRule

DECIDE_ACCESS = (Principal, Token, Grant, Connector, ToolBinding, Source, SourceRule, ApprovalPolicy, ApprovalRule)


@runtime_checkable
class TellsGains(Protocol):
    """A record whose effect on access `reach` cannot work out, such as a semantic model."""

    def gains_for(self, actor: Actor, before: Self | None) -> Iterator[str]:
        """Each completes "NAME would ...". It is asked before the change is written."""


@contextmanager
def guard(actor: Actor, change: Change) -> Iterator[None]:
    """Compares what the person can do before and after, so it need not know what each field means."""
    admins_before = {} if actor.is_operator or not _may_widen(change) else admins.active(actor.workspace_id)
    if len(admins_before) < 2:
        yield
        return
    me, record = actor.principal.id, change.record
    record_id, before = record.pk, _reaches(me, record)
    if isinstance(record, Token) and change.before is None and record.owner.pk != me:
        before.pop(record.principal_id, None)  # a further token outlasts the first, so it is judged afresh
    told = list(_told_gains(change, before))
    yield
    gains = [*told, *_gains(me, before, _reaches(me, record)), *_oversight_lost(actor, admins_before)]
    if gains:
        proposals.require_approval(actor, change, record_id, list(dict.fromkeys(gains)))


def _may_widen(change: Change) -> bool:
    if isinstance(change.after, ToolBinding) and not getattr(change.before, "accepted", None):
        return False  # a tool's first review says what it is
    return isinstance(change.record, (*DECIDE_ACCESS, TellsGains))


def _told_gains(change: Change, reaches: dict[UUID, Reach]) -> Iterator[str]:
    if isinstance(change.after, TellsGains):
        for actor in (held.actor for held in reaches.values()):
            yield from (
                f"{actor.principal.name} would {gain}." for gain in change.after.gains_for(actor, change.before)
            )


def _reaches(person_id: UUID, changing: Record) -> dict[UUID, Reach]:
    return {principal.pk: reach.of(principal, changing) for principal in admins.in_the_hands_of(person_id)}


def _gains(me: UUID, before: dict[UUID, Reach], after: dict[UUID, Reach]) -> Iterator[str]:
    mine = list(reach.gains(before[me], after[me]))
    yield from (f"{after[me].actor.principal.name} would {gain}." for gain in mine)
    for pk, now in after.items():
        is_own = me in (party.id for party in now.actor.parties)
        if is_own or any(reach.gains(before[me], now)):
            author = after[me].actor.principal.name
            who = now.actor.principal.name if is_own else f"Through a token of {now.actor.principal.name}, {author}"
            gained = reach.gains(before.get(pk, before[me]), now)
            yield from (f"{who} would {gain}." for gain in gained if gain not in mine)


def _oversight_lost(actor: Actor, before: dict[UUID, str]) -> Iterator[str]:
    """The rule is worth nothing to someone who can remove its approvers, or appoint one."""
    after, author = admins.active(actor.workspace_id), actor.principal.name
    if len(after) < 2:
        yield f"{author} would be the only admin, and need nobody's approval."
    for pk in after.keys() - before.keys():
        yield f"{after[pk]} would be an admin, and could approve what {author} proposes."
