"""An embedding model in this process. It is downloaded once, for passages, and never for a query."""

import logging
import os
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from django.conf import settings
from numpy.typing import NDArray

from apps.llm.errors import ModelUnavailable

if TYPE_CHECKING:
    from fastembed import TextEmbedding

logger = logging.getLogger(__name__)

MINILM = "Xenova/all-MiniLM-L6-v2"
MINILM_DIMENSIONS = 384
MINILM_TOKENS = 256
"""As many as it was made for. Its files allow twice that, which is slower and no better."""
DOWNLOAD_RETRY_SECONDS = 300
MOST_THREADS = 8

_lock = threading.Lock()
_models: dict[str, "TextEmbedding"] = {}
_next_download: dict[str, float] = {}


def embed_passages(texts: Sequence[str]) -> NDArray[np.float32]:
    """One text to a thread: a quantised model's vectors would otherwise depend on the rest of their batch."""
    model = _load(may_download=True)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS)) as threads:
        return np.array(list(threads.map(lambda text: next(iter(model.passage_embed([text]))), texts)), np.float32)


def embed_query(text: str) -> NDArray[np.float32]:
    return np.asarray(next(iter(_load(may_download=False).query_embed(text))), np.float32)


def is_downloaded() -> bool:
    return _download_mark().exists()


def _download_mark() -> Path:
    return settings.CORTEX_MODELS / f"{settings.CORTEX_EMBEDDING_MODEL.replace('/', '--')}.ready"


def _load(may_download: bool) -> "TextEmbedding":
    name = settings.CORTEX_EMBEDDING_MODEL
    if name in _models:
        return _models[name]
    if not is_downloaded() and (not may_download or time.monotonic() < _next_download.get(name, 0)):
        raise ModelUnavailable(f"{name} has not been downloaded.")
    with _lock:
        if name not in _models:
            try:
                _models[name] = _open(name, offline=is_downloaded())
            except Exception as error:
                logger.warning("The embedding model %s cannot be had: %s", name, error)
                _download_mark().unlink(missing_ok=True)
                _next_download[name] = time.monotonic() + DOWNLOAD_RETRY_SECONDS
                raise ModelUnavailable(str(error)) from error
            _download_mark().touch()
        return _models[name]


def _open(name: str, offline: bool) -> "TextEmbedding":
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    if not any(known["model"] == MINILM for known in TextEmbedding.list_supported_models()):
        TextEmbedding.add_custom_model(
            MINILM, PoolingType.MEAN, True, ModelSource(hf=MINILM), MINILM_DIMENSIONS, "onnx/model_quantized.onnx"
        )
    # The runtime's own threads spin while they wait, which slows everything on a busy machine.
    opened: Any = TextEmbedding(name, cache_dir=str(settings.CORTEX_MODELS), threads=1, local_files_only=offline)
    if name == MINILM:
        opened.model.tokenizer.enable_truncation(max_length=MINILM_TOKENS)
    return opened
