from django.db import models

from apps.connectors.models.connector import Connector


class TableLayout(models.Model):
    """The columns and keys behind a schema hash. It is reached only through the source that has that hash."""

    connector = models.ForeignKey(Connector, models.CASCADE, related_name="+", db_index=False)
    external_id = models.TextField()
    schema_hash = models.TextField()
    layout = models.JSONField()
    listed_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["connector", "schema_hash"], name="layout_once")]
        indexes = [models.Index(fields=["connector", "external_id"], name="layout_by_table")]
