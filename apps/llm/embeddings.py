"""The local embedding model. It is downloaded once, by a sync, and never by a search."""

import logging
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from django.conf import settings

if TYPE_CHECKING:
    from fastembed import TextEmbedding

logger = logging.getLogger(__name__)

MODEL = "Xenova/all-MiniLM-L6-v2"
DIMENSIONS = 384
BATCH = 8
DOWNLOAD_RETRY_SECONDS = 300

_lock = threading.Lock()
_model: "TextEmbedding | None" = None
_next_download = 0.0


class ModelUnavailable(Exception):
    pass


def embed(texts: Sequence[str], *, may_download: bool = False) -> list[list[float]]:
    """Vectors of length one, in the order of the texts."""
    model = _model or _load(may_download)
    # A batch is padded to its longest text, so texts of like length go together.
    order = sorted(range(len(texts)), key=lambda place: len(texts[place]))
    vectors = dict(zip(order, model.embed([texts[place] for place in order], batch_size=BATCH), strict=True))
    return [vectors[place].tolist() for place in range(len(texts))]


def is_downloaded() -> bool:
    return _download_mark().exists()


def _download_mark() -> Path:
    return settings.CORTEX_MODELS / f"{MODEL.replace('/', '--')}.ready"


def _load(may_download: bool) -> "TextEmbedding":
    global _model, _next_download
    downloaded = _download_mark()
    with _lock:
        if _model is None:
            if not downloaded.exists() and (not may_download or time.monotonic() < _next_download):
                raise ModelUnavailable
            try:
                _model = _open(offline=downloaded.exists(), threads=None if may_download else 1)
            except Exception as error:
                logger.warning("The embedding model %s cannot be had: %s", MODEL, error)
                downloaded.unlink(missing_ok=True)
                _next_download = time.monotonic() + DOWNLOAD_RETRY_SECONDS
                raise ModelUnavailable from error
            downloaded.touch()
        return _model


def _open(offline: bool, threads: int | None) -> "TextEmbedding":
    """A process that only embeds queries takes one thread, since idle ones spin and slow its other calls."""
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    if not any(known["model"] == MODEL for known in TextEmbedding.list_supported_models()):
        TextEmbedding.add_custom_model(
            MODEL, PoolingType.MEAN, True, ModelSource(hf=MODEL), DIMENSIONS, "onnx/model_quantized.onnx"
        )
    return TextEmbedding(MODEL, cache_dir=str(settings.CORTEX_MODELS), threads=threads, local_files_only=offline)
