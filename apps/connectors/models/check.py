from uuid import uuid4

from django.db import models

from apps.connectors.models.connector import Connector
from apps.core.models import Scoped


class HealthCheck(Scoped):
    """A stretch of time in which a connector's checks kept coming out the same."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    connector = models.ForeignKey(Connector, models.CASCADE, related_name="checks", db_index=False)
    first_seen_at = models.DateTimeField()
    last_seen_at = models.DateTimeField(db_index=True)
    findings = models.JSONField(help_text="Each has a check, whether it passed, and a detail.")

    is_part = True

    class Meta:
        ordering = ["-first_seen_at"]
        indexes = [models.Index(fields=["connector", "first_seen_at"], name="check_by_connector")]

    @property
    def failures(self) -> list[dict[str, str]]:
        return [finding for finding in self.findings if not finding["passed"]]
