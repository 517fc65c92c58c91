"""What a person or an agent asserts. It always rests on a source: a passage of a document, or the person's own note."""

import re
from dataclasses import replace
from datetime import date
from typing import Annotated, Self
from uuid import UUID

from django.core.exceptions import ValidationError
from pydantic import Field, StringConstraints, model_validator

from apps.core.actor import Actor, Sensitivity
from apps.core.errors import Denied, Invalid, NotFound
from apps.core.registry import Input
from apps.graph import store, vocabulary
from apps.graph.claims import LONGEST_VALUE, Claim, Thing
from apps.graph.models import Assertion, Entity, Method
from apps.graph.retrieval import questions
from apps.graph.retrieval.results import Detail
from apps.graph.retrieval.walking import Budget
from apps.graph.vocabulary import EntityType
from apps.identity.audiences import Directory
from apps.ledger.redaction import MASK
from apps.sources import artifacts, masking, texts
from apps.sources.models import SourceVersion

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_VALUE)]
Level = Annotated[str, Field(pattern=f"^({'|'.join(map(str, Sensitivity.labels))})$")]


class Mention(Input):
    """An entity, by its id, or by its type and its name in the source."""

    id: Text | None = None
    type: EntityType | None = None
    name: Text | None = None
    aliases: list[Text] = Field([], max_length=20)
    identifiers: list[Text] = Field([], max_length=20, description="The first, such as an e-mail address, is its key.")

    @model_validator(mode="after")
    def _says_which(self) -> Self:
        if not self.id and not (self.type and self.name):
            raise ValueError("Give an id, or a type and a name")
        return self


class Passage(Input):
    version_id: UUID = Field(description="The current version of a source that you may read, as `search` gives it.")
    quote: str = Field(description="Its own words.", pattern=r"\S", max_length=4000)


class Note(Input):
    """A person's own word. It is kept as a source with these readers."""

    readers: list[Text] = Field(max_length=100, description="Beside you: `everyone`, `group:NAME` or `user:NAME`.")
    text: str = Field("", max_length=4000, description="How you know.")


class Statement(Input):
    evidence: Passage | None = None
    note: Note | None = Field(None, description="In place of evidence, for people only.")
    confidence: float = Field(1, ge=0, le=1)
    sensitivity: Level | None = Field(None, description="The clearance needed, if above that of the source.")

    @model_validator(mode="after")
    def _has_one_ground(self) -> Self:
        if (self.evidence is None) == (self.note is None):
            raise ValueError("Give either evidence or a note")
        return self


def state(
    actor: Actor,
    grounds: Statement,
    subject: Mention,
    predicate: str = "",
    of: Mention | str = "",
    window: tuple[date | None, date | None] = (None, None),
) -> Assertion:
    level = Sensitivity[(grounds.sensitivity or "public").upper()]
    if level > actor.clearance:
        raise Denied(f"That needs {level.label} clearance.")
    mentions = [subject, of] if isinstance(of, Mention) else [subject]
    known = [_known(actor, mention) for mention in mentions]
    version = _version(actor, grounds.evidence) if grounds.evidence else None
    shown = masking.for_reader(actor, version.source.connector_id, version.text) if version else None
    things = [_thing(mention, detail, shown, level) for mention, detail in zip(mentions, known, strict=True)]
    things = [_apart_from_classified(actor, thing) for thing in things]
    method = Method.MODEL if actor.is_agent else Method.USER
    claim = Claim(things[0], predicate, of if isinstance(of, str) else things[1], 0, 0, method, grounds.confidence)
    claim = replace(claim, valid_from=window[0], valid_until=window[1])
    if version and shown is not None and grounds.evidence:
        start, end = _span(actor, version, shown, grounds.evidence.quote, claim)
    else:
        assert grounds.note
        borrowed = [thing.number for mention, thing in zip(mentions, things, strict=True) if not mention.name]
        version = _noted(actor, grounds.note, claim, borrowed, level)
        start, end = 0, len(version.text)
    return store.add(actor, version, replace(claim, start=start, end=end))


def _known(actor: Actor, mention: Mention) -> Detail | None:
    """A name alone means the entity of that type that the actor knows by it, if there is one."""
    ids = [mention.id] if mention.id else []
    if mention.type and mention.name and not ids and not mention.identifiers:
        ids = questions.called(actor, mention.type, mention.name)
    if len(ids) > 1:
        raise Invalid(f"Several entities are called “{mention.name}”. Give one's id: {', '.join(ids[:10])}.")
    return questions.entity(actor, ids[0], Budget(nodes=1, relationships=0)) if ids else None


def _thing(mention: Mention, known: Detail | None, text: str | None, level: int) -> Thing:
    more = (tuple(mention.aliases), tuple(mention.identifiers))
    if known is None:
        return Thing(str(mention.type), str(mention.name), next(iter(mention.identifiers), ""), *more, level)
    # The source's readers are shown this name, so it has to be one that the source itself uses.
    names = [mention.name] if mention.name else [known.entity.name, *known.aliases, *known.identifiers]
    folded = vocabulary.fold(text or "")
    name = next((name for name in names if vocabulary.fold(name) in folded), names[0])
    return Thing(known.entity.type, name, "", *more, level, vocabulary.parse_id(known.entity.id))


def _apart_from_classified(actor: Actor, thing: Thing) -> Thing:
    """An entity above the actor's clearance does not exist for them, so what they name is another one."""
    above = Entity.objects.filter(workspace=actor.workspace_id, sensitivity__gt=actor.clearance)
    while above.filter(number=thing.number).exists():
        thing = replace(thing, known_as=vocabulary.number_of(thing.type, f"beside {thing.number}"))
    return thing


def _version(actor: Actor, passage: Passage) -> SourceVersion:
    version = SourceVersion.objects.visible_to(actor).select_related("source").filter(pk=passage.version_id).first()
    if version is None:
        raise NotFound("There is no such source version.")
    return version


def _span(actor: Actor, version: SourceVersion, shown: str, quote: str, claim: Claim) -> tuple[int, int]:
    """Checked against the text as the actor has it, or a refusal would tell whether a masked value was guessed."""
    found = re.search(r"\s+".join(map(re.escape, quote.split())), shown)
    if not found or MASK in found[0] or not (span := texts.for_reader(actor, version).find(found[0])):
        raise Invalid("The quote is not in that version of the source. Nothing was stored.")
    if fault := replace(claim, start=found.start(), end=found.end()).fault(shown):
        raise Invalid(f"{fault} Nothing was stored.")
    return span


def _noted(actor: Actor, note: Note, claim: Claim, borrowed: list[int], level: int) -> SourceVersion:
    """A name that the person did not type comes from a source, whose readers then limit the note's."""
    if actor.is_agent:
        raise Denied("Only a person may assert on their own word. An agent gives evidence from a source.")
    try:
        readers = sorted({f"principal:{actor.principal.id}", *map(Directory(actor.workspace_id).key_of, note.readers)})
    except ValidationError as error:
        raise Invalid(error.messages[0]) from None
    told = [" / ".join(value for _, value in thing.namings) for thing in claim.things]
    told[1:1] = [claim.predicate.replace("_", " "), claim.object if isinstance(claim.object, str) else ""]
    text = f"{' '.join(filter(None, told))}\n\n{note.text}".strip()
    names = questions.named(actor, borrowed).evidence
    drawn_from, level = sorted(names.source_versions), max(level, names.sensitivity or 0)
    return artifacts.keep(
        actor,
        f"graph/notes/{vocabulary.digest(actor.principal.id, text, readers, drawn_from, level):016x}",
        f"Stated by {actor.principal.name}",
        text,
        "note",
        drawn_from=drawn_from,
        readers=readers,
        terms={"owner_id": actor.principal.id, "sensitivity": max(level, min(Sensitivity.INTERNAL, actor.clearance))},
    )
