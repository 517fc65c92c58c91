from django.db import models
from django.db.models import Q

from apps.core.actor import Actor
from apps.core.models import Scoped
from apps.sources.models import Source, SourceVersion


class Original(Scoped):
    """A version's file, as it was uploaded or written."""

    version = models.OneToOneField(SourceVersion, models.CASCADE, primary_key=True, related_name="+")
    content = models.BinaryField()
    holds_credential = models.BooleanField(default=False, help_text="One was masked in its text.")

    is_part = True

    @classmethod
    def visibility(cls, actor: Actor) -> Q:
        return Source.readable(actor, "version__source__") & Q(version__removed_at=None, version__purged_at=None)
