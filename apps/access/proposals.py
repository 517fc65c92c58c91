"""Keeps a change for another admin to decide on, and applies it once."""

from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import Any
from uuid import UUID

from django.apps import apps
from django.core.exceptions import ObjectDoesNotExist
from django.db import connection, transaction
from django.utils import timezone
from pydantic_core import to_jsonable_python

from apps.access import admins
from apps.access.models import Proposal
from apps.core import jsontext
from apps.core.actor import Actor, Role, Surface
from apps.core.errors import Conflict, CortexError, Denied, NotFound
from apps.identity import actors
from apps.ledger import changes
from apps.ledger.changes import Change
from apps.ledger.recording import Entry
from apps.notices.sending import notify

Status = Proposal.Status

_applying: ContextVar[Proposal | None] = ContextVar("applying", default=None)


def require_approval(actor: Actor, change: Change, record_id: UUID, gains: list[str]) -> None:
    """Returns only if this is the change that an admin has just approved."""
    if approved := _applying.get():
        if more := [gain for gain in gains if gain not in approved.gains]:
            raise Conflict(f"It would now give more than was shown: {more[0]}")
        return
    # The caller's transaction is about to be undone, so the proposal is committed on a connection of its own.
    with ThreadPoolExecutor(1) as apart:
        proposal = apart.submit(copy_context().run, _file, actor, _draft(actor, change, record_id, gains)).result()
    raise changes.Proposed(
        f"Nothing is saved yet: this needs another admin's approval, and they have been told. {gains[0]}",
        proposal_id=str(proposal.pk),
        proposal_url=proposal.url,
    )


@transaction.atomic
def decide(actor: Actor, proposal_id: UUID, approve: bool, comment: str) -> Proposal:
    changes.take_turn(actor)
    proposal = Proposal.objects.visible_to(actor).select_for_update().filter(pk=proposal_id).first()
    if proposal is None:
        raise NotFound("There is no such proposal, or you may not see it.")
    if not (may_approve(actor, proposal) or (not approve and proposal.opened_by_id == actor.principal.id)):
        raise Denied("Only an admin other than its author approves a proposal.")
    if proposal.status != Status.PENDING:
        raise Conflict(f"This proposal is {proposal.status} already.")
    if proposal.expires_at <= timezone.now():
        return _settle(Actor.system(actor.workspace_id), proposal, Status.EXPIRED)
    if not approve:
        return _settle(actor, proposal, Status.REJECTED, comment)
    try:
        _apply(proposal)
    except CortexError as refusal:
        return _settle(actor, proposal, Status.LAPSED, refusal.detail)
    return _settle(actor, proposal, Status.APPROVED, comment)


def may_approve(actor: Actor, proposal: Proposal) -> bool:
    return not actor.is_agent and actor.has_role({Role.ADMIN}) and actor.principal.id != proposal.opened_by_id


@transaction.atomic
def expire_overdue() -> None:
    overdue = Proposal.objects.filter(status=Status.PENDING, expires_at__lte=timezone.now())
    for proposal in overdue.select_for_update(skip_locked=True):
        _settle(Actor.system(proposal.workspace_id), proposal, Status.EXPIRED)


def _draft(actor: Actor, change: Change, record_id: UUID, gains: list[str]) -> Proposal:
    record, before = change.record, change.before
    verb = "delete" if change.after is None else "change" if before else "create"
    values = _values(change) if change.after else None
    removed = {} if change.after else changes.settings_of(record)
    return Proposal(
        workspace_id=actor.workspace_id,
        opened_by_id=actor.principal.id,
        summary=f"{verb} the {record._meta.verbose_name} {record}",
        gains=gains,
        differences=change.differences or [{"field": name, "from": old, "to": None} for name, old in removed.items()],
        model=record._meta.label,
        record_id=record_id,
        record_version=before.version if before else None,
        values=values,
        fingerprint=jsontext.fingerprint(
            [record._meta.label, before and [str(record_id), before.version], values, gains]
        ),
    )


def _values(change: Change) -> dict[str, Any]:
    record = change.record
    skipped = {*changes.BOOKKEEPING, *record.observed_fields}
    # A link that people cannot edit is made by the save itself, and is undone with it.
    fields = [f for f in record._meta.concrete_fields if f.name not in skipped and (f.editable or not f.is_relation)]
    values = {field.name: getattr(record, field.attname) for field in fields}
    members = {name: sorted(member.pk for member in related) for name, related in change.relations.items()}
    return to_jsonable_python(values | members)


def _file(actor: Actor, proposal: Proposal) -> Proposal:
    try:
        with transaction.atomic():
            waiting = Proposal.objects.filter(
                opened_by=actor.principal.id, status=Status.PENDING, expires_at__gt=timezone.now()
            )
            if same := waiting.filter(fingerprint=proposal.fingerprint).first():
                return same
            proposal.save()
            told = {"name": proposal.summary, "gains": proposal.gains, "changes": proposal.differences}
            Entry(actor, "proposal.opened", told, proposal.pk).record()
            others = admins.active(actor.workspace_id).keys() - {actor.principal.id}
            subject = f"{actor.principal.name} needs your approval to widen their own access"
            notify(actor.workspace_id, others, "proposal.opened", subject, proposal.get_absolute_url())
            return proposal
    finally:
        connection.close()


def _apply(proposal: Proposal) -> None:
    """With its author's present rights, and only to the version of the record that they saw."""
    author = actors.load(proposal.workspace_id, proposal.opened_by_id, Surface.WORKER)
    model, token = apps.get_model(proposal.model), _applying.set(proposal)
    try:
        record = model(pk=proposal.record_id)
        if proposal.record_version is not None:
            record = model.objects.get(pk=proposal.record_id)
            if record.version != proposal.record_version:
                raise Conflict(f"{record} has changed since this was proposed.")
        if proposal.values is None:
            changes.delete(author, record)
        else:
            changes.save(author, record, _restore(record, proposal.values))
    except ObjectDoesNotExist:
        raise NotFound("Something that it names has been deleted since it was proposed.") from None
    finally:
        _applying.reset(token)


def _restore(record: Any, values: dict[str, Any]) -> dict[str, Any]:
    """Sets the record's fields, and returns its many-to-many lists."""
    relations = {}
    for name, value in values.items():
        field = record._meta.get_field(name)
        if field.many_to_many:
            relations[name] = [field.related_model.objects.get(pk=pk) for pk in value]
        else:
            setattr(record, field.attname, value if value is None else field.to_python(value))
    return relations


def _settle(actor: Actor, proposal: Proposal, status: str, comment: str = "") -> Proposal:
    proposal.status, proposal.comment, proposal.settled_at = status, comment, timezone.now()
    proposal.settled_by_id = actor.principal.id if actor.principal.is_person else None
    proposal.save()
    Entry(actor, f"proposal.{status}", {"name": proposal.summary, "note": comment}, proposal.pk).record()
    author, subject = {proposal.opened_by_id} - {actor.principal.id}, f"Your proposed change is {status}"
    notify(proposal.workspace_id, author, f"proposal.{status}", subject, proposal.get_absolute_url())
    return proposal
