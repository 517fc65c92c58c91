"""What staff can settle about a source, by hand or by rule."""

from django.core.exceptions import ValidationError
from django.db import models

from apps.core.actor import Sensitivity
from apps.core.fields import AudienceListField
from apps.identity.models import Principal

TERMS = [
    *["readers", "sensitivity", "owner", "domain", "trust", "citation_policy"],
    *["freshness_sla", "strict_freshness", "retention"],
]


class Trust(models.TextChoices):
    UNVERIFIED = "unverified", "unverified"
    STANDARD = "standard", "standard"
    AUTHORITATIVE = "authoritative", "authoritative"


class CitationPolicy(models.TextChoices):
    PATH = "path", "path"
    LINK = "link", "link"
    QUERY = "query", "query"
    DO_NOT_CITE = "do_not_cite", "do not cite"


class Terms(models.Model):
    """An empty value settles nothing. A source's own terms come first, then its rules', then its connector's."""

    inherits_readers = models.BooleanField(
        "inherit readers", default=True, help_text="Turn this off to name the readers here."
    )
    readers = AudienceListField()
    sensitivity = models.SmallIntegerField(choices=Sensitivity, null=True, blank=True)
    owner = models.ForeignKey(
        Principal,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        db_index=False,
        limit_choices_to={"kind": Principal.Kind.USER},
        help_text="Is told when it goes stale or fails.",
    )
    domain = models.CharField("business domain", max_length=100, blank=True)
    trust = models.CharField("trust level", max_length=20, choices=Trust, blank=True)
    citation_policy = models.CharField(max_length=20, choices=CitationPolicy, blank=True)
    freshness_sla = models.DurationField(
        "freshness SLA", null=True, blank=True, help_text="How long it may go unobserved before it is stale."
    )
    strict_freshness = models.BooleanField(
        null=True, blank=True, help_text="When it is stale, refuse it instead of warning."
    )
    retention = models.DurationField(
        null=True, blank=True, help_text="How long the text of a replaced or removed version is kept."
    )

    class Meta:
        abstract = True

    def sets(self, term: str) -> bool:
        if term == "readers":
            return not self.inherits_readers
        return getattr(self, "owner_id" if term == "owner" else term) not in (None, "")

    def check_readers(self) -> None:
        if self.inherits_readers and self.readers:
            raise ValidationError({"readers": "These count only if the readers are not inherited."})
