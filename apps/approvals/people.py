"""The people of a workspace, by the keys under which a request can call on them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from uuid import UUID

from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import OuterRef, Q

from apps.core.actor import EVERYONE, Actor, Party, Surface
from apps.identity import audiences
from apps.identity.models import Membership, Principal

ROLE = "role:"


@dataclass(frozen=True, slots=True)
class Person:
    id: UUID
    keys: frozenset[str]
    """Their audiences, and a key for each role."""
    clearance: int

    @classmethod
    def of(cls, party: Party) -> "Person":
        return cls(party.id, party.keys.union(role_keys(party.roles)), party.clearance)

    def as_reader(self, workspace_id: UUID) -> Actor:
        """Enough of an actor to ask what the person may read."""
        party = Party(self.id, "", is_person=True, keys=self.keys, clearance=self.clearance)
        return Actor(workspace_id=workspace_id, principal=party, via=Surface.WORKER)


def role_keys(roles: Iterable[str]) -> list[str]:
    return sorted(f"{ROLE}{role}" for role in roles)


def find(workspace_id: UUID, which: Q) -> list[Person]:
    active = Principal.objects.filter(which, workspace_id=workspace_id, kind=Principal.Kind.USER, suspended=False)
    groups_of = ArraySubquery(Membership.objects.filter(principal=OuterRef("pk")).values("group"))
    return [
        Person(pk, frozenset({EVERYONE, f"principal:{pk}", *role_keys(roles), *(f"group:{g}" for g in groups)}), level)
        for pk, roles, level, groups in active.values_list("pk", "roles", "clearance", groups_of)
    ]


def among(keys: Collection[str]) -> Q:
    def named(prefix: str) -> list[str]:
        return [key.removeprefix(prefix) for key in keys if key.startswith(prefix)]

    members = Membership.objects.filter(group__in=[UUID(pk) for pk in named("group:")]).values("principal")
    chosen = Q(pk__in=named("principal:")) | Q(pk__in=members) | Q(roles__overlap=named(ROLE))
    return Q(pk__isnull=False) if EVERYONE in keys else chosen


def spell(keys: Collection[str]) -> str:
    """As the end of "any two people …"."""
    roles = [key.removeprefix(ROLE) for key in keys if key.startswith(ROLE)]
    named = [key for key in keys if not key.startswith(ROLE)]
    parts = [
        roles and f"with the {' or '.join(roles)} role",
        named and f"among {', '.join(audiences.spell(named))}",
    ]
    return " or ".join(part for part in parts if isinstance(part, str))
