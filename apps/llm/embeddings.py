"""Text as vectors, from the model that the operator chose."""

from collections.abc import Sequence

import numpy as np
from django.conf import settings
from numpy.typing import NDArray

from apps.llm import local_embedder, remote_embedder
from apps.llm.errors import ModelUnavailable

__all__ = ["ModelUnavailable", "embed_passages", "embed_query", "is_ready", "model"]

Vectors = NDArray[np.float32]


def model() -> str:
    """Vectors are compared only with those made under the same name. Two servers may call different models alike."""
    return " at ".join(filter(None, [settings.CORTEX_EMBEDDING_MODEL, settings.CORTEX_EMBEDDING_URL]))


def is_ready() -> bool:
    return bool(settings.CORTEX_EMBEDDING_URL) or local_embedder.is_downloaded()


def embed_passages(texts: Sequence[str]) -> Vectors:
    """One row of length one for each text. May download the model."""
    embedder = remote_embedder if settings.CORTEX_EMBEDDING_URL else local_embedder
    return _of_length_one(embedder.embed_passages(texts))


def embed_query(text: str) -> Vectors:
    """Answers or gives up quickly."""
    embedder = remote_embedder if settings.CORTEX_EMBEDDING_URL else local_embedder
    return _of_length_one(embedder.embed_query(text))


def _of_length_one(vectors: Vectors) -> Vectors:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), np.float32(1e-12))
