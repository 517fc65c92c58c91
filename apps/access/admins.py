"""A workspace's admins, and whose access counts as a person's own."""

from uuid import UUID

from django.db.models import Q
from django.utils import timezone

from apps.core.actor import Role
from apps.identity.models import Principal, Token


def active(workspace_id: UUID) -> dict[UUID, str]:
    """Their names, by id."""
    admins = Principal.objects.filter(workspace_id=workspace_id, roles__contains=[Role.ADMIN], suspended=False)
    return dict(admins.values_list("pk", "name"))


def are_several(workspace_id: UUID) -> bool:
    return len(active(workspace_id)) > 1


def in_the_hands_of(person_id: UUID) -> list[Principal]:
    """The person, their agents, and whatever they have issued a live token to, since they have seen its text."""
    issued = Token.objects.filter(issued_by=person_id, revoked=False, expires_at__gt=timezone.now())
    theirs = Q(pk=person_id) | Q(acts_for=person_id) | Q(pk__in=issued.values("principal"))
    return list(Principal.objects.filter(theirs).select_related("acts_for"))
