"""The tools that try out a grant and save one. Both read it as the REST resource does."""

from dataclasses import replace
from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic import Field
from rest_framework.exceptions import ValidationError

from apps.access import simulation
from apps.access.simulation import Simulation
from apps.connectors.models import Connector
from apps.core.actor import STAFF, Actor, Capability, Role
from apps.core.errors import Conflict, Invalid, NotFound
from apps.core.registry import Evidence, Input, Output, tool
from apps.grants.api import GrantSerializer
from apps.grants.models import Grant
from apps.ledger import changes


class GrantTerms(Input):
    """Of a grant that exists, whatever is left out stays as it is."""

    name: str = Field(description="Of the grant. It is created if there is none.")
    to: str | None = Field(None, description="everyone, group:NAME, user:NAME, service:NAME or agent:NAME.")
    allow: list[str] | None = None
    deny: list[str] | None = None
    scopes: list[Capability] | None = None
    conditions: list[str] | None = Field(None, description="On the arguments, such as `amount <= 500`.")
    acting_for: list[str] | None = None
    sensitive_fields: list[str] | None = None
    approval_policy: str | None = None
    approval_priority: int | None = None
    budget_calls: int | None = None
    budget_period: str | None = Field(None, description="Such as 1h or 1d.")
    expires_at: datetime | None = None


class Trial(GrantTerms):
    connector: str | None = None
    delete: bool = Field(False, description="Try deleting the grant instead.")


@tool(Capability.READ, roles=STAFF)
def grant_simulate(actor: Actor, arguments: Trial) -> Simulation:
    """See which of the last 30 days' calls would be decided differently after a change to a grant. Nothing is saved."""
    rights = replace(actor, principal=actor.owner, acting_for=None)  # an agent has no role of its own
    existing = _find(rights, arguments.name)
    if not arguments.delete:
        result = simulation.simulate(actor, _draft(rights, existing, arguments))
    elif existing:
        result = simulation.simulate(actor, existing, deleting=True)
    else:
        raise NotFound(f"There is no grant named {arguments.name!r}.")
    # The figures can rest on arguments that others who read the ledger may not see.
    return result.drawn_from(Evidence({"simulated": arguments.name}))


class Granting(GrantTerms):
    connector: str


class Granted(Output):
    grant_id: UUID
    outcome: str = Field(description="`created`, `updated` or `unchanged`.")


@tool(Capability.ADMIN, roles={Role.ADMIN})
def connector_grant(actor: Actor, arguments: Granting) -> Granted:
    """Create or update a grant on a connector."""
    rights = changes.rights_of(actor)
    connector = Connector.objects.visible_to(rights).filter(name=arguments.connector).first()
    if connector is None:
        raise NotFound(f"There is no connector named {arguments.connector!r}.")
    existing = _find(rights, arguments.name)
    if existing and existing.connector_id != connector.pk:
        raise Conflict(f"The grant {existing} is not on {connector}. Choose another name.")
    grant = _draft(rights, existing, arguments)
    return Granted(outcome=changes.save(actor, grant), grant_id=grant.pk)


def _find(actor: Actor, name: str) -> Grant | None:
    return Grant.objects.visible_to(actor).filter(name=name).first()


def _draft(actor: Actor, existing: Grant | None, terms: GrantTerms) -> Grant:
    given: dict[str, Any] = terms.model_dump(mode="json", exclude_unset=True, exclude={"delete"})
    context = GrantSerializer.context_for(actor)
    try:
        return GrantSerializer(existing, data=given, partial=existing is not None, context=context).draft()[0]
    except ValidationError as error:
        raise Invalid.from_fields(error.detail) from None
