from datetime import timedelta
from typing import Self

from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q
from django.utils import timezone

from apps.core.actor import STAFF, Actor, Role
from apps.core.models import ALL, Record
from apps.identity.models import Principal
from apps.notices import sending

LONGEST_ABSENCE = timedelta(days=366)


class Absence(Record):
    """While a person is away, their delegate may decide in their place."""

    principal = models.ForeignKey(Principal, models.PROTECT, related_name="+")
    delegate = models.ForeignKey(Principal, models.PROTECT, related_name="+")
    arranged_by = models.UUIDField(null=True, editable=False, help_text="It does not count on this person's requests.")
    starts_at = models.DateTimeField("from", default=timezone.now)
    ends_at = models.DateTimeField("until")

    is_part = True
    managed_by = {Role.ADMIN}
    fixed_fields = {"principal", "delegate", "starts_at"}

    class Meta:
        ordering = ["-starts_at"]

    def __str__(self) -> str:
        return f"{self.delegate} for {self.principal}"

    @classmethod
    def present(cls) -> "models.QuerySet[Absence]":
        now = timezone.now()
        return Absence.objects.filter(starts_at__lte=now, ends_at__gt=now)

    @classmethod
    def visibility(cls, actor: Actor) -> Q:
        return ALL if actor.has_role(STAFF) else Q(principal=actor.principal.id) | Q(delegate=actor.principal.id)

    def may_be_changed_by(self, actor: Actor) -> bool:
        return self.principal_id == actor.principal.id or super().may_be_changed_by(actor)

    def prepare(self, actor: Actor, before: Self | None) -> None:
        if {self.principal.kind, self.delegate.kind} != {Principal.Kind.USER}:
            raise ValidationError({"delegate": "Only a person can stand in, and only for a person."})
        if self.delegate_id in (self.principal_id, actor.principal.id):
            raise ValidationError({"delegate": "Name someone else."})
        if self.ends_at <= (self.starts_at if before else max(self.starts_at, timezone.now())):
            raise ValidationError({"ends_at": "This must be in the future, and after the start."})
        if self.ends_at - self.starts_at > LONGEST_ABSENCE:
            raise ValidationError({"ends_at": "An absence lasts a year at most."})
        if self.principal_id != actor.principal.id:
            if before and before.arranged_by not in (None, actor.principal.id) and self.ends_at > before.ends_at:
                raise ValidationError({"ends_at": "Another admin arranged this absence. Add a new one to extend it."})
            self.arranged_by = self.arranged_by or actor.principal.id

    def saved(self, actor: Actor, before: Self | None) -> None:
        if self.principal_id != actor.principal.id:
            subject = f"{actor.principal.name} has arranged for {self.delegate} to decide in your place"
            sending.notify(self.workspace_id, [self.principal_id], "absence.arranged", subject, "/away/")
