"""Finds libraries and their documents, and says who may do what there."""

from contextlib import suppress

from django.core.exceptions import ValidationError
from django.db.models import Exists, OuterRef, QuerySet

from apps.connectors.models import Connector
from apps.core.actor import EVERYONE, MANAGERS, Actor
from apps.core.errors import Denied, NotFound
from apps.identity.audiences import Directory
from apps.ledger import changes
from apps.library.kind import KIND
from apps.sources.models import Source

FIRST = "library"


def open_to(actor: Actor) -> list[Connector]:
    """Those that the actor may add to, or read something of."""
    holds_readable = Exists(Source.objects.filter(Source.readable(actor), connector=OuterRef("pk"), removed_at=None))
    every = Connector.objects.filter(workspace_id=actor.workspace_id, type=KIND.name, enabled=True)
    every = every.filter(Connector.within_limits(actor))
    read = set(every.filter(Connector.readable(actor) | holds_readable).values_list("pk", flat=True))
    return [library for library in every if library.pk in read or may_contribute(actor, library)]


def named(actor: Actor, name: str) -> Connector:
    for library in open_to(actor):
        if library.name == name:
            return library
    raise NotFound("There is no such library, or you may not use it.")


def may_contribute(actor: Actor, library: Connector) -> bool:
    rights = changes.rights_of(actor)
    if rights.has_role(MANAGERS):
        return True
    directory, keys = Directory(actor.workspace_id), []
    for name in library.config.get("contributors", ()):
        with suppress(ValidationError):  # renamed or deleted since
            keys.append(directory.key_of(name))
    return rights.is_among(keys)


def check_contributor(actor: Actor, library: Connector) -> None:
    if not may_contribute(actor, library):
        raise Denied(f"You are not among the contributors of {library}. A steward can add you.")


def documents(actor: Actor, library: Connector) -> QuerySet[Source]:
    """Managers see the records of those that they may not read, as they do in admin."""
    present = Source.objects.visible_to(actor).filter(connector=library, removed_at=None, current__isnull=False)
    readable = Exists(Source.objects.filter(Source.readable(actor), pk=OuterRef("pk")))
    light = present.select_related("current").defer("current__text", "current__places")
    return light.annotate(is_readable=readable)


def document(actor: Actor, library: Connector, path: str) -> Source:
    source = documents(actor, library).filter(external_id=path).first()
    if source is None:
        raise NotFound(f"{library} has no such document, or you may not read it.")
    return source


def may_read(actor: Actor, source: Source) -> bool:
    return Source.objects.filter(Source.readable(actor), pk=source.pk).exists()


def may_replace(actor: Actor, source: Source) -> bool:
    """Those who could release a quarantined document may correct it first. It stays in quarantine."""
    in_charge = actor.has_role(MANAGERS) or actor.principal.id == source.effective("owner_id")
    readable = Source.readable(actor, even_in_quarantine=in_charge and not actor.is_agent)
    return Source.objects.filter(readable, pk=source.pk).exists()


def add_first(actor: Actor) -> Connector:
    """Everyone may read it, and only managers add to it, until its settings say otherwise."""
    library = Connector(name=FIRST, type=KIND.name, description="Uploads and notes", readers=[EVERYONE])
    library.owner_id = actor.principal.id
    changes.save(actor, library)
    return library
