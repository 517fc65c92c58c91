from collections.abc import Callable
from uuid import uuid4

import pgtrigger
from django.contrib.postgres.indexes import GinIndex
from django.contrib.postgres.search import SearchVector
from django.db import models
from django.db.models import Func, Q

from apps.core.actor import Actor, Sensitivity
from apps.core.models import Scoped
from apps.graph.vocabulary import NAMING
from apps.sources.models import Source, SourceVersion

_FIXED = """
    id workspace_id subject predicate object fact valid_from valid_until observed_at confidence method sensitivity
    source_id version_id via_id start end extractor run_id asserted_by part_of
"""

further_limits: list[Callable[[Actor], Q]] = []
"""What a reader of an assertion's source is kept from all the same, such as a masked value."""


class Method(models.TextChoices):
    DETERMINISTIC = "deterministic", "deterministic"
    METADATA = "connector_metadata", "connector metadata"
    MODEL = "model_extracted", "model-extracted"
    USER = "user_confirmed", "user-confirmed"


class Status(models.TextChoices):
    WAITING = "waiting", "waiting"
    ACCEPTED = "accepted", "accepted"
    CONFIRMED = "confirmed", "confirmed"
    REJECTED = "rejected", "rejected"


class Retirement(models.TextChoices):
    RESTATED = "restated", "said again by a later reading"
    DROPPED = "dropped", "no longer said"
    REMOVED = "removed", "its source was removed"


SERVED = Q(retired_at=None, status__in=[Status.ACCEPTED, Status.CONFIRMED])
QUEUED = Q(retired_at=None, status=Status.WAITING, part_of=None)
_NAMES = Q(retired_at=None, predicate__in=NAMING)


def _changed(column: str) -> str:
    return f'OLD."{column}" IS DISTINCT FROM NEW."{column}"'


class Assertion(Scoped):
    """One source version says one thing. It can be decided, retired and erased, but never made to say another.

    Only `apps.graph.store` writes it. `subject` and `object` are entities' numbers as the source gave them: merges
    and splits are applied when it is read.
    """

    id = models.UUIDField(primary_key=True, default=uuid4)
    subject = models.BigIntegerField()
    predicate = models.TextField()
    object = models.BigIntegerField(null=True)
    value = models.TextField(blank=True, help_text="In place of an object: a name, a date or other text.")
    words = models.TextField(blank=True, help_text="Of a name, an alias or an identifier: what search matches.")
    fact = models.BigIntegerField(help_text="A digest of the predicate and the value.")
    valid_from = models.DateField(null=True)
    valid_until = models.DateField(null=True, help_text="The first day on which it no longer holds.")
    observed_at = models.DateTimeField("observed")
    confidence = models.FloatField()
    method = models.TextField(choices=Method)
    sensitivity = models.SmallIntegerField(choices=Sensitivity, help_text="On top of that of its source.")

    source = models.ForeignKey(Source, models.CASCADE, related_name="+", db_constraint=False)
    version = models.ForeignKey(SourceVersion, models.DO_NOTHING, related_name="+", db_constraint=False, db_index=False)
    via = models.ForeignKey(
        Source,
        models.CASCADE,
        null=True,
        related_name="+",
        db_constraint=False,
        db_index=False,
        help_text="A second source that one must be able to read, such as the dictionary that gave a name.",
    )
    start = models.PositiveIntegerField()
    end = models.PositiveIntegerField()
    quote = models.TextField(blank=True, help_text="The beginning of the evidence. Empty if it is metadata.")
    extractor = models.TextField(blank=True, help_text="Empty if a person or an agent asserted it.")
    run_id = models.UUIDField(null=True)
    asserted_by = models.UUIDField(null=True)
    part_of = models.UUIDField(null=True, help_text="Of a name: the candidate that it came with, and is decided with.")

    status = models.TextField(choices=Status)
    decided_by = models.UUIDField(null=True)
    decided_at = models.DateTimeField("decided", null=True)
    retired_at = models.DateTimeField("retired", null=True)
    retirement = models.TextField(choices=Retirement, blank=True)
    erased_at = models.DateTimeField("text erased", null=True)
    changed_in = models.BigIntegerField(help_text="The last transaction to write it.")

    is_part = True

    class Meta:
        indexes = [
            models.Index(fields=["workspace", "changed_in"], name="assertion_by_change"),
            models.Index(fields=["subject"], name="assertion_past_subject", condition=Q(retired_at__isnull=False)),
            models.Index(fields=["object"], name="assertion_past_object", condition=Q(retired_at__isnull=False)),
            models.Index(fields=["via"], name="assertion_by_via", condition=Q(via__isnull=False)),
            models.Index(fields=["workspace", "observed_at"], name="assertion_queued", condition=QUEUED),
            models.Index(Func("words", function="hashtext"), name="assertion_by_phrase", condition=_NAMES),
            GinIndex(SearchVector("words", config="simple"), name="assertion_by_words", condition=_NAMES),
        ]
        triggers = [
            pgtrigger.Trigger(
                name="append_only",
                when=pgtrigger.Before,
                operation=pgtrigger.Update,
                func=f"""
                    IF {" OR ".join(map(_changed, _FIXED.split()))}
                        OR (OLD.retired_at IS NOT NULL AND {_changed("retired_at")})
                        OR (({_changed("value")} OR {_changed("quote")}) AND NEW.value || NEW.quote <> '')
                    THEN RAISE EXCEPTION 'Assertions are append-only.';
                    END IF;
                    NEW.changed_in := pg_current_xact_id()::text::bigint;
                    RETURN NEW;
                """,
            )
        ]

    def __str__(self) -> str:
        return f"Assertion {self.pk}"

    @classmethod
    def visibility(cls, actor: Actor) -> Q:
        in_use = Source.objects.filter(Source.readable(actor), profile__isnull=False).order_by()
        readable = Q(source__in=in_use) & (Q(via=None) | Q(via__in=in_use))
        cleared = Q(sensitivity__lte=actor.clearance, erased_at=None, version__removed_at=None)
        return Q(readable, cleared, *(limit(actor) for limit in further_limits))
