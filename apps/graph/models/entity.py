from django.db import models
from django.db.models import Q

from apps.core.actor import Actor, Sensitivity
from apps.core.models import NOTHING, Scoped
from apps.graph import vocabulary
from apps.graph.vocabulary import EntityType


class Entity(Scoped):
    """Holds no text. Its names, aliases and identifiers are assertions, each with a source and so with readers."""

    id = models.BigAutoField(primary_key=True)
    number = models.BigIntegerField(help_text="From its type and its key: see `vocabulary.number_of`.")
    type = models.TextField(choices=EntityType)
    sensitivity = models.SmallIntegerField(
        choices=Sensitivity, default=Sensitivity.PUBLIC, help_text="Set by staff, on top of that of its sources."
    )

    is_part = True

    class Meta:
        verbose_name_plural = "entities"
        constraints = [models.UniqueConstraint(fields=["workspace", "number"], name="entity_once")]
        indexes = [
            models.Index(fields=["workspace", "number"], name="entity_classified", condition=Q(sensitivity__gt=0))
        ]

    def __str__(self) -> str:
        return vocabulary.id_of(self.number)

    @classmethod
    def visibility(cls, actor: Actor) -> Q:
        """Which entities exist for a reader is for `retrieval.sight` to say."""
        return NOTHING
