from uuid import uuid4

from django.contrib.postgres.fields import ArrayField
from django.db import models
from pgvector.django import HalfVectorField

from apps.connectors.models import Connector
from apps.sources.models import Source


class Chunk(models.Model):
    """A passage of a source's current version. Who may read it is always asked of the source."""

    source = models.ForeignKey(Source, models.CASCADE, related_name="+", db_constraint=False)
    version_id = models.UUIDField()
    start = models.PositiveIntegerField()
    text = models.TextField()
    terms = models.BinaryField(help_text="As `apps.search.terms.of` gives them.")
    digest = models.UUIDField(help_text="Of the text that is embedded.")


class Embedding(models.Model):
    """Kept by content, so a passage that comes again in a new version is not embedded again."""

    pk = models.CompositePrimaryKey("connector", "digest")
    connector = models.ForeignKey(Connector, models.CASCADE, related_name="+", db_constraint=False, db_index=False)
    digest = models.UUIDField()
    model = models.TextField()
    vector = HalfVectorField()


class Segment(models.Model):
    """Chunks that are indexed together. When more is known of them, a new segment takes its place."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    connector = models.ForeignKey(Connector, models.CASCADE, related_name="+")
    chunk_ids = ArrayField(models.BigIntegerField())
    size = models.PositiveIntegerField()
    language = models.TextField()
    embedded_by = models.TextField(help_text="The model, once all its chunks have that model's vectors.")
    has_holes = models.BooleanField(default=False, help_text="Some of its chunks have been deleted.")
