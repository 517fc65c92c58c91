"""An embedding model behind an OpenAI-compatible endpoint."""

import base64
import logging
import time
from collections.abc import Sequence

import aiohttp
import numpy as np
import pydantic
from django.conf import settings
from numpy.typing import NDArray

from apps.core import outbound
from apps.core.concurrency import loop_resource, wait_for
from apps.llm.errors import ModelUnavailable

logger = logging.getLogger(__name__)

PASSAGES_SECONDS = 120
QUERY_SECONDS = 5
SURELY_SHORT = 200
REST_SECONDS = 15
"""After a failure, searches do without the endpoint for this long, and do not each wait for it."""

_resting_until: dict[str, float] = {}


class _Refused(ModelUnavailable):
    pass


class _Item(pydantic.BaseModel):
    index: int
    embedding: str | list[float]
    """Servers that do not know `encoding_format` answer with a list."""

    @property
    def vector(self) -> NDArray[np.float32]:
        if isinstance(self.embedding, str):
            return np.frombuffer(base64.b64decode(self.embedding), "<f4")
        return np.array(self.embedding, np.float32)


class _Answer(pydantic.BaseModel):
    data: list[_Item]


def embed_passages(texts: Sequence[str]) -> NDArray[np.float32]:
    try:
        return wait_for(_ask(texts, PASSAGES_SECONDS))
    except _Refused:
        # A passage that is too long for the model is found and shortened, so that it holds up no other.
        if half := len(texts) // 2:
            return np.concatenate([embed_passages(texts[:half]), embed_passages(texts[half:])])
        if len(texts[0]) > SURELY_SHORT:
            return embed_passages([texts[0][: len(texts[0]) * 2 // 3]])
        raise


def embed_query(text: str) -> NDArray[np.float32]:
    if time.monotonic() < _resting_until.get(settings.CORTEX_EMBEDDING_URL, 0):
        raise ModelUnavailable("The endpoint failed a moment ago.")
    try:
        return wait_for(_ask([text], QUERY_SECONDS))[0]
    except ModelUnavailable as failure:
        if not isinstance(failure, _Refused):  # which is about this query alone
            _resting_until[settings.CORTEX_EMBEDDING_URL] = time.monotonic() + REST_SECONDS
        raise


async def _ask(texts: Sequence[str], seconds: int) -> NDArray[np.float32]:
    session = loop_resource("embeddings", lambda: outbound.open_session(trusted=True, connections=16))
    key = settings.CORTEX_EMBEDDING_KEY
    try:
        async with session.post(
            f"{settings.CORTEX_EMBEDDING_URL}/embeddings",
            json={"model": settings.CORTEX_EMBEDDING_MODEL, "input": list(texts), "encoding_format": "base64"},
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=aiohttp.ClientTimeout(total=seconds),
            allow_redirects=False,
            raise_for_status=True,
        ) as response:
            items = sorted(_Answer.model_validate_json(await response.read()).data, key=lambda item: item.index)
        vectors = np.stack([item.vector for item in items])
        if len(vectors) != len(texts) or not vectors.size or not np.isfinite(vectors).all():
            raise ValueError("its answer is not one vector of numbers for each text")
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        logger.warning("The embedding endpoint failed: %s", str(error)[:300] or type(error).__name__)
        is_refusal = isinstance(error, aiohttp.ClientResponseError) and error.status in (400, 413, 422)
        raise (_Refused if is_refusal else ModelUnavailable)(str(error)) from error
    return vectors
