"""A segment's index, as a file that all processes of a machine map into memory.

The files are a cache of PostgreSQL's rows: one that is missing is built by whoever needs it.
"""

import hashlib
import os
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
from django.conf import settings
from numpy.typing import NDArray

from apps.core import sql
from apps.llm import embeddings
from apps.search import terms
from apps.search.models import Segment

LAYOUT = 1
"""Raise it when `Indexed` changes."""
ROWS_AT_ONCE = 1024

_ROWS = """
    SELECT chunk.id, uuid_send(source_id), uuid_send(version_id), terms, (
        SELECT halfvec_send(vector) FROM search_embedding
        WHERE connector_id = %s AND digest = chunk.digest AND model = %s
    )
    FROM search_chunk chunk WHERE id = ANY(%s) ORDER BY id
"""
_building = threading.Lock()


class Replaced(Exception):
    """Another segment has taken this one's place."""


class Indexed(NamedTuple):
    """The first seven have an entry for each chunk, which the others call its row."""

    chunk_ids: NDArray[np.int64]
    sources: NDArray[np.int64]
    versions: NDArray[np.int64]
    lengths: NDArray[np.float32]
    scales: NDArray[np.float32]
    """What a chunk's row of `vectors` is multiplied by. Zero while it has no vector."""
    vectors: NDArray[np.int8]
    signs: NDArray[np.uint64]
    """One bit for each dimension. Transposed, so that a word of every chunk is compared at once."""
    terms: NDArray[np.uint32]
    offsets: NDArray[np.int32]
    """Where each term's postings begin in `rows` and `counts`."""
    rows: NDArray[np.uint16]
    counts: NDArray[np.uint8]


def keys(packed_uuids: bytes) -> NDArray[np.int64]:
    """Sources and versions are told apart by half of their ids. A clash could only cost a hit its place."""
    return np.frombuffer(packed_uuids, "<i8")[::2]


def signs_of(vectors: NDArray[Any]) -> NDArray[np.uint64]:
    bits = np.zeros((len(vectors), -(-vectors.shape[1] // 64) * 64), bool)
    bits[:, : vectors.shape[1]] = vectors > 0
    return np.packbits(bits, axis=1).view(np.uint64).T


def load(segment_id: UUID) -> Indexed:
    try:
        mapped = np.asarray(np.load(_path(segment_id), mmap_mode="r"))
    except FileNotFoundError:
        with _building:
            if not _path(segment_id).exists():
                _build(segment_id)
        return load(segment_id)
    return Indexed(*(mapped[name][0] for name in Indexed._fields))


def prepare(segment_ids: Sequence[UUID]) -> None:
    """Builds files ahead of the searches that need them."""
    for segment_id in segment_ids:
        with suppress(Replaced):
            load(segment_id)
    prune()


def prune() -> None:
    # Listed before the segments are, or a new segment's file could be taken for an old one's.
    files = set(settings.CORTEX_INDEX.glob("*.npy"))
    for path in files - set(map(_path, Segment.objects.values_list("pk", flat=True))):
        path.unlink(missing_ok=True)


def _path(segment_id: UUID) -> Path:
    model = hashlib.sha256(embeddings.model().encode()).hexdigest()[:12]
    return settings.CORTEX_INDEX / f"{segment_id}-{model}-{LAYOUT}.npy"


def _build(segment_id: UUID) -> None:
    segment = Segment.objects.filter(pk=segment_id).first()
    if segment is None:
        raise Replaced
    arrays = _index(segment)._asdict()
    record = np.zeros(1, np.dtype([(name, part.dtype, part.shape) for name, part in arrays.items()], align=True))
    for name, part in arrays.items():
        record[name][0] = part
    settings.CORTEX_INDEX.mkdir(mode=0o700, exist_ok=True)  # it may be deleted at any time
    with tempfile.TemporaryDirectory(dir=settings.CORTEX_INDEX) as aside, Path(aside, "draft").open("wb") as draft:
        np.save(draft, record)
        draft.flush()
        os.fsync(draft.fileno())
        Path(draft.name).replace(_path(segment_id))


def _index(segment: Segment) -> Indexed:
    identities: list[tuple[Any, ...]] = []
    streams, quantised, width = [], [], 0
    for start in range(0, len(segment.chunk_ids), ROWS_AT_ONCE):
        wanted = segment.chunk_ids[start : start + ROWS_AT_ONCE]
        rows = sql.query(_ROWS, [segment.connector_id, embeddings.model(), wanted], binary=True)
        # Vectors of another width mean that an endpoint changed its model under the same name.
        width = width or next((len(row[4]) for row in rows if row[4]), 0)
        if embedded := {at: row[4] for at, row in enumerate(rows, len(identities)) if row[4] and len(row[4]) == width}:
            quantised.append((list(embedded), *_quantised(list(embedded.values()))))
        identities += [row[:3] for row in rows]
        streams += [row[3] for row in rows]
    vectors = np.zeros((len(identities), quantised[0][1].shape[1] if quantised else 0), np.int8)
    scales = np.zeros(len(identities), np.float32)
    for places, some_vectors, their_scales in quantised:
        vectors[places], scales[places] = some_vectors, their_scales
    lengths = np.array([len(stream) // terms.TERM.itemsize for stream in streams], np.int64)
    return Indexed(
        np.array([pk for pk, _, _ in identities], np.int64),
        keys(b"".join(source for _, source, _ in identities)),
        keys(b"".join(version for _, _, version in identities)),
        lengths.astype(np.float32),
        scales,
        vectors,
        signs_of(vectors),
        *_postings(np.frombuffer(b"".join(streams), terms.TERM), lengths),
    )


def _quantised(halfvecs: list[bytes]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    vectors = np.frombuffer(b"".join(halfvecs), ">f2").reshape(len(halfvecs), -1)[:, 2:].astype(np.float32)
    scales = np.maximum(np.abs(vectors).max(axis=1), np.float32(1e-6)) / 127
    return np.rint(vectors / scales[:, None]).astype(np.int8), scales


def _postings(stream: NDArray[np.uint32], lengths: NDArray[np.int64]) -> tuple[Any, Any, Any, Any]:
    """Sorts every occurrence by term and row at once, as the two halves of one number."""
    pairs = np.empty((len(stream), 2), "<u4")
    pairs[:, 0], pairs[:, 1] = np.repeat(np.arange(len(lengths), dtype=np.uint16), lengths), stream
    occurrences = pairs.view("<u8").ravel()
    occurrences.sort()
    postings = _runs(occurrences)
    posted = pairs[postings[:-1], 1]
    offsets = _runs(posted)
    counts = np.minimum(np.diff(postings), 255).astype(np.uint8)
    return posted[offsets[:-1]], offsets, pairs[postings[:-1], 0].astype(np.uint16), counts


def _runs(ordered: NDArray[Any]) -> NDArray[np.int32]:
    """Where each run of equal values begins, and where the last ends."""
    edges = np.ones(len(ordered) + 1, bool)
    edges[1:-1] = ordered[1:] != ordered[:-1]
    return np.flatnonzero(edges).astype(np.int32)
