"""The support agent uploads a table and writes a note."""

from apps.adapters import syncing
from apps.library import contributing, libraries
from cortex.demo.company import FOLDER
from cortex.demo.stage import SUPPORT, Stage

NOTE = """# Stoves that will not light

Ask whether the valve clicks. If it does not, the igniter is wet: it works again after a night indoors.
"""


def play(stage: Stage) -> None:
    actor = stage.actor(SUPPORT)
    library = libraries.named(actor, "library")
    table = FOLDER / "uploads" / "tent-sizes.csv"
    if not library.sources.exists():
        contributing.upload(actor, library, table.name, table.read_bytes(), may_replace=False)
        contributing.write_note(actor, library, "Stoves that will not light", NOTE)
    syncing.run_pending(library.pk, wait=True)
