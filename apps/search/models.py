from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import Q
from pgvector.django import SparseVectorField, VectorField

from apps.llm import embeddings
from apps.sources.models import Source, SourceVersion


class Chunk(models.Model):
    """A passage of a source's current version. Who may read it is always asked of the source."""

    source = models.ForeignKey(Source, models.CASCADE, related_name="+")
    version = models.ForeignKey(SourceVersion, models.DO_NOTHING, related_name="+", db_constraint=False, db_index=False)
    start = models.PositiveIntegerField()
    text = models.TextField()
    terms = ArrayField(models.IntegerField())
    weights = SparseVectorField(help_text="Saturated term frequencies: their product with a query's IDF is BM25.")
    embedding = VectorField(dimensions=embeddings.DIMENSIONS, null=True)
    embedded_by = models.TextField(
        default="", db_default="", help_text="Vectors of different models are never compared."
    )

    class Meta:
        indexes = [
            GinIndex(fields=["terms"], name="chunk_by_term"),
            models.Index(fields=["id"], name="chunk_unembedded", condition=~Q(embedded_by=embeddings.MODEL)),
        ]
