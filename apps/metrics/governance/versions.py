"""Stores a connector's definitions as versions, and approves or discards a draft."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import Max

from apps.connectors.models import Connector
from apps.core import jsontext, sql
from apps.core.actor import OPERATOR, Actor, Capability
from apps.core.errors import Conflict, Denied, Invalid
from apps.identity.models import Principal
from apps.ledger import changes
from apps.metrics import semantic
from apps.metrics.governance import drift
from apps.metrics.governance.schemas import Schema
from apps.metrics.models import ModelVersion, SemanticModel
from apps.notices.sending import notify

State = ModelVersion.State


@dataclass(frozen=True)
class Stored:
    version: ModelVersion
    """Its `broken` says what does not suit the warehouse's catalog."""
    changed: bool


@transaction.atomic
def store(actor: Actor, connector: Connector, definition: Any, *, based_on: int | None = None) -> Stored:
    """Makes it the draft, or the approved version if the operator gives it. Raises `Invalid`, naming each member.

    `definition` is parsed YAML or a `semantic.SemanticModel`. A connector that has no model gets one, of its own name.
    `based_on` is the number of the version that was edited: if that is no longer the latest, the edit is refused.
    """
    written = definition if isinstance(definition, semantic.SemanticModel) else semantic.read_model(definition)
    model = model_of(actor, connector, written.owners)
    approved, draft = model.approved, model.draft
    if based_on is not None and based_on != getattr(draft or approved, "number", 0):
        raise Conflict(f"{model} was changed by someone else after you read it. Load it again and redo your change.")
    content, is_operator = as_stored(written), actor.principal == OPERATOR
    if approved and approved.definition == content:
        if undoes_draft := bool(draft and based_on):
            discard(actor, model, based_on or 0)
        return Stored(approved, undoes_draft)
    if draft and draft.definition == content:
        return Stored(approve(actor, model, draft.number) if is_operator else draft, is_operator)
    version = _add(actor, model, written, draft)
    return Stored(approve(actor, model, version.number) if is_operator else version, True)


def as_stored(written: semantic.SemanticModel) -> dict[str, Any]:
    content = written.model_dump(mode="json", exclude_defaults=True)
    if "\\u0000" in jsontext.dumps(content):
        raise Invalid("A definition must not contain the NUL character.")
    return content


@transaction.atomic
def approve(actor: Actor, model: SemanticModel, number: int) -> ModelVersion:
    model, draft = _locked_draft(actor, model, number)
    model.approved_number = number
    changes.save(actor, model)
    _tell_authors(actor, draft, "approved")
    return model.versions.get(number=number)


@transaction.atomic
def discard(actor: Actor, model: SemanticModel, number: int) -> ModelVersion:
    _, draft = _locked_draft(actor, model, number)
    _supersede(draft)
    draft.record(actor, "discarded")
    _tell_authors(actor, draft, "discarded")
    return draft


def may_edit(actor: Actor, model: SemanticModel) -> bool:
    rights = changes.rights_of(actor)
    return not rights.is_agent and Capability.ADMIN in rights.scopes and model.may_be_changed_by(rights)


def model_of(actor: Actor, connector: Connector, owners: Sequence[str] = ()) -> SemanticModel:
    """Locked for a change by the actor, and made if there is none."""
    changes.take_turn(actor)
    sql.lock_until_commit(f"semantic_model:{connector.pk}")
    if model := SemanticModel.objects.filter(connector=connector).first():
        return _locked(actor, model)
    people = Principal.objects.filter(workspace=actor.workspace_id, kind=Principal.Kind.USER)
    owner = people.filter(name__in=[name.removeprefix("user:") for name in owners]).first()
    model = SemanticModel(name=connector.name, connector=connector, owner=owner)
    changes.save(actor, model)
    return model


def _locked(actor: Actor, model: SemanticModel) -> SemanticModel:
    changes.take_turn(actor)
    model = SemanticModel.objects.select_for_update(no_key=True).get(pk=model.pk, workspace=actor.workspace_id)
    if not may_edit(actor, model):
        raise Denied(f"Only stewards, admins and its owner may change the model {model}.")
    return model


def _locked_draft(actor: Actor, model: SemanticModel, number: int) -> tuple[SemanticModel, ModelVersion]:
    model = _locked(actor, model)
    draft = model.draft
    if draft is None or draft.number != number:
        raise Conflict(f"Version {number} of {model} is not the draft. Load the model again.")
    return model, draft


def _add(
    actor: Actor, model: SemanticModel, written: semantic.SemanticModel, draft: ModelVersion | None
) -> ModelVersion:
    schema, author = Schema(model), actor.owner.name
    earlier_authors = draft.authors if draft and actor.principal != OPERATOR else []
    version = ModelVersion(
        workspace_id=model.workspace_id,
        semantic_model=model,
        number=(model.versions.aggregate(last=Max("number"))["last"] or 0) + 1,
        definition=as_stored(written),
        authors=[*(name for name in earlier_authors if name != author), author],
        column_types=schema.types_for(semantic.prepare(written, schema.dialect, schema.all_types())),
    )
    drift.check(version, schema)
    if draft:
        _supersede(draft)
    version.save()
    version.record(actor, "drafted")
    if actor.principal != OPERATOR and draft is None:
        approvers = {person.pk for person in version.approvers()} - {actor.owner.id}
        subject = f"{author} has a draft of the model {model} for approval"
        notify(model.workspace_id, approvers, "semantic_model.drafted", subject, model.get_absolute_url())
    return version


def _supersede(draft: ModelVersion) -> None:
    draft.state = State.SUPERSEDED
    draft.save(update_fields=["state", "updated_at"])


def _tell_authors(actor: Actor, draft: ModelVersion, verb: str) -> None:
    authors = Principal.objects.filter(workspace=draft.workspace_id, name__in=draft.authors).exclude(pk=actor.owner.id)
    subject = f"{actor.owner.name} {verb} {draft}"
    notify(draft.workspace_id, [one.pk for one in authors], f"semantic_model.{verb}", subject, draft.get_absolute_url())
