"""What may go to Neo4j. It knows no readers, so it is given what one reader, whom the operator defines, may read."""

from typing import TypedDict
from uuid import UUID

from django.conf import settings
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.lookups import Exact, In

from apps.connectors.kinds import SourceKind
from apps.connectors.models import Connector
from apps.core.actor import EVERYONE, SYSTEM, Actor, Party, Sensitivity, Surface
from apps.core.models import Workspace
from apps.grants.models import Grant
from apps.graph.projection.models import Projection
from apps.identity.models import Group
from apps.sources import cautions, freshness
from apps.sources.models import Source
from apps.sources.models.terms import CitationPolicy


class Terms(TypedDict):
    """A change of any of these rebuilds the projection."""

    address: str
    workspace: str
    ceiling: str
    groups: list[str]


def wanted() -> dict[UUID, Terms]:
    """By workspace. Workspaces share nothing, so a second one joins the database only if the operator names it."""
    if not settings.CORTEX_NEO4J_URL:
        return {}
    named = Workspace.objects.filter(name__in=settings.CORTEX_NEO4J_WORKSPACES)
    first = Workspace.objects.filter(kind=Workspace.Kind.ORGANISATION).order_by("created_at")[:1]
    return {
        workspace.pk: Terms(
            address=settings.CORTEX_NEO4J_URL,
            workspace=workspace.name,
            ceiling=settings.CORTEX_NEO4J_CEILING,
            groups=sorted(settings.CORTEX_NEO4J_GROUPS),
        )
        for workspace in (named if settings.CORTEX_NEO4J_WORKSPACES else first)
    }


def reader(projection: Projection) -> Actor:
    groups = Group.objects.filter(workspace=projection.pk, name__in=projection.terms["groups"])
    keys = frozenset({EVERYONE, *(group.key for group in groups)})
    party = Party(SYSTEM.id, "Neo4j", keys=keys, clearance=Sensitivity[projection.terms["ceiling"].upper()])
    return Actor(workspace_id=projection.pk, principal=party, via=Surface.WORKER)


def masked_connectors(workspace_id: UUID) -> QuerySet[Connector]:
    """For anyone at all, since whoever it is may be among those who read Neo4j."""
    masking = Grant.objects.filter(workspace=workspace_id).exclude(sensitive_fields=[])
    on_it = Q(connector=OuterRef("pk")) | Q(connector=None)  # a grant that names none masks on all
    return Connector.objects.filter(Exists(masking.filter(on_it)), workspace=workspace_id)


def sources(reader: Actor) -> QuerySet[Source]:
    masked = masked_connectors(reader.workspace_id)
    is_strict = Exact(Source.term("strict_freshness"), True)
    return (
        Source.objects.filter(Source.readable(reader), profile__isnull=False)
        .exclude(connector__auth_mode=Connector.AuthMode.OAUTH_USER)
        .exclude(connector__in=masked)
        .exclude(Exists(masked), kind=SourceKind.ARTIFACT)  # it may quote any connector
        .exclude(Exact(Source.term("citation_policy"), CitationPolicy.DO_NOT_CITE))  # a relationship names its source
        .exclude(is_strict, In(freshness.staleness(), sorted(cautions.OUT_OF_DATE)))
        .order_by()
    )
