from dataclasses import asdict
from uuid import UUID

from pydantic import Field

from apps.core.actor import Actor, Capability
from apps.core.registry import Input, Output, tool
from apps.library import contributing, libraries


class Note(Input):
    title: str = Field(pattern=r"\S", max_length=200)
    text: str = Field(description="In Markdown.", pattern=r"\S", max_length=contributing.LONGEST_NOTE)
    path: str = Field("", description="Its name in the library. If empty, it is made from the title.")
    version: int | None = Field(None, ge=1, description="To edit a note: the number of the version that you read.")


class LibraryNote(Note):
    library: str = Field(description="Its name.", max_length=100)


class Written(Output):
    path: str
    outcome: str = Field(description="`added`, `replaced` or `unchanged`.")
    source_id: UUID
    version_id: UUID
    version: int


# An admin tool, so that an agent's note waits for a person: others will take it for the company's word.
@tool(Capability.ADMIN)
def note_write(actor: Actor, arguments: LibraryNote) -> Written:
    """Write a note in a library, or edit one. It becomes a source that the library's readers can find."""
    library = libraries.named(actor, arguments.library)
    return Written(**asdict(contributing.write_note(actor, library, **arguments.model_dump(exclude={"library"}))))
