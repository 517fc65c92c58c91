"""Ranks the sources in a reader's view, by BM25 and by meaning.

Everything is computed over that view alone, term statistics too, so what someone may not read affects neither their
results nor their scores.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from apps.search import segment_files, terms
from apps.search.shelves import Shelf, View

DEPTH = 100
"""Each ranking is scaled from its best passage down to this one."""
FEEDBACK_PASSAGES = 3
LEAST_SIMILARITY = 0.25
"""Below this, a passage that shares no word with the query is noise."""
KEYWORD_SHORTLIST = 200
MEANING_SHORTLIST = 1000
MEANING_SHARE = 0.01
TIE_BREAK = 0.001

Rows = NDArray[np.intp]
Scores = NDArray[np.float32]


class Match(NamedTuple):
    chunk_id: int
    score: float


def rank(shelf: Shelf, view: View, query: str, vector: Scores | None, limit: int, widening: int = 1) -> list[Match]:
    """The best passage of each matching source, best first, scored from 0 to 1."""
    if not view.size:
        return []
    by_keyword, with_identifiers = _bm25(shelf, view, query)
    shortlists = [_best(by_keyword, KEYWORD_SHORTLIST * widening), *with_identifiers]
    if vector is not None and view.size_embedded:
        size = max(MEANING_SHORTLIST, int(MEANING_SHARE * view.size_embedded)) * widening
        shortlists.append(_nearest_by_signs(shelf, view, vector, size))
    rows = np.sort(np.concatenate(shortlists))
    rows = rows[np.diff(rows, prepend=-1) > 0]
    if not len(rows):
        return []
    scores, is_match = _scaled(by_keyword[rows]), by_keyword[rows] > 0
    if vector is not None and view.size_embedded:
        scores, is_similar = _with_meaning(scores, is_match, _vectors(shelf, rows, len(vector)), vector)
        is_match |= is_similar
    if with_identifiers:
        found = sum(np.isin(rows, holding) for holding in with_identifiers)
        scores = (scores + found) / (1 + len(with_identifiers))
    matches = _one_for_each_source(shelf, rows[is_match], scores[is_match], limit)
    # A few long documents can fill the shortlists.
    if len(matches) < limit and np.count_nonzero(is_match) >= KEYWORD_SHORTLIST * widening:
        return rank(shelf, view, query, vector, limit, widening * 8)
    return matches


def _bm25(shelf: Shelf, view: View, query: str) -> tuple[Scores, list[Rows]]:
    """The score of every row, and the rows that hold each of the query's identifiers."""
    wanted, identifiers = terms.distinct(query), terms.identifiers(query).tolist()
    spans = [
        (
            segment.offsets[segment.terms.searchsorted(wanted)].tolist(),
            segment.offsets[segment.terms.searchsorted(wanted, "right")].tolist(),
        )
        for segment in shelf.segments
    ]
    scores, with_identifiers = np.zeros(len(view.damping), np.float32), []
    for place, term in enumerate(wanted.tolist()):
        cuts = [slice(begins[place], ends[place]) for begins, ends in spans]
        rows = np.repeat(shelf.starts[:-1], [cut.stop - cut.start for cut in cuts])
        rows += np.concatenate([segment.rows[cut] for segment, cut in zip(shelf.segments, cuts, strict=True)])
        counts = np.concatenate([segment.counts[cut] for segment, cut in zip(shelf.segments, cuts, strict=True)])
        weights = counts / (counts + view.damping.take(rows))
        if holding := np.count_nonzero(weights > 0):
            weights *= math.log(1 + (view.size - holding + 0.5) / (holding + 0.5))
            np.add.at(scores, rows, weights)
            # One that is everywhere, such as a form's number, is no better than a word.
            if term in identifiers and holding <= MEANING_SHORTLIST:
                with_identifiers.append(rows[weights > 0])
    return scores, with_identifiers


def _best(scores: Scores, size: int) -> Rows:
    rows = np.flatnonzero(scores > 0)
    if len(rows) <= size:
        return rows
    positive = scores.take(rows)
    return rows[positive >= np.partition(positive, -size)[-size]]


def _nearest_by_signs(shelf: Shelf, view: View, vector: Scores, size: int) -> Rows:
    """Vectors that point alike agree in most signs, and signs are compared many times faster."""
    if view.size_embedded <= size:
        return np.flatnonzero(view.embedded)
    signs, agreeing = segment_files.signs_of(-vector[None]), np.zeros(len(view.embedded), np.uint16)
    for start, segment in zip(shelf.starts.tolist(), shelf.segments, strict=False):
        if segment.vectors.shape[1] == len(vector):
            np.bitwise_count(segment.signs ^ signs).sum(axis=0, out=agreeing[start : start + len(segment.scales)])
    agreeing *= view.embedded
    at_least = np.bincount(agreeing)[::-1].cumsum()
    return np.flatnonzero(agreeing >= max(1, len(at_least) - 1 - int(at_least.searchsorted(size))))


def _vectors(shelf: Shelf, rows: Rows, dimensions: int) -> tuple[Scores, Scores]:
    """Unscaled, with their scales."""
    vectors, scales = np.zeros((len(rows), dimensions), np.float32), np.zeros(len(rows), np.float32)
    edges = rows.searchsorted(shelf.starts).tolist()
    for segment, start, begins, ends in zip(shelf.segments, shelf.starts, edges, edges[1:], strict=False):
        if ends > begins and segment.vectors.shape[1] == dimensions:
            own = rows[begins:ends] - start
            vectors[begins:ends], scales[begins:ends] = segment.vectors.take(own, axis=0), segment.scales.take(own)
    return vectors, scales


def _with_meaning(
    by_keyword: Scores, has_keyword: NDArray[np.bool_], quantised: tuple[Scores, Scores], query: Scores
) -> tuple[Scores, NDArray[np.bool_]]:
    """The mean of both rankings, once the query's vector has been moved toward the passages that they agree on."""
    vectors, scales = quantised

    def fused(similarity: Scores) -> Scores:
        # A passage that still waits for its vector is judged by its words alone.
        return np.where(scales > 0, (by_keyword + _scaled(similarity)) / 2, by_keyword)

    similarity = vectors @ query * scales
    is_similar = similarity >= LEAST_SIMILARITY
    first = fused(similarity) * (has_keyword | is_similar)
    best = np.argsort(-first, kind="stable")[:FEEDBACK_PASSAGES]
    weights = np.maximum(first[best], 0)
    moved = query + (weights * scales[best]) @ vectors[best] / max(weights.sum(), 1e-9)
    return fused(vectors @ moved * scales), is_similar


def _scaled(scores: Scores) -> Scores:
    """From 1 at the best to 0 at `DEPTH`, and just below 0 after it, which keeps the rest in order."""
    high = scores.max()
    low = np.partition(scores, -DEPTH)[-DEPTH] if len(scores) >= DEPTH else 0
    low = low if low < high else 0
    scaled = (scores - low) / max(high - low, 1e-9)
    return np.where(scaled > 0, scaled, scaled * TIE_BREAK)


def _one_for_each_source(shelf: Shelf, rows: Rows, scores: NDArray[Any], limit: int) -> list[Match]:
    matches: dict[int, Match] = {}
    for place in np.lexsort((shelf.chunk_ids[rows], -scores)):
        row = rows[place]
        matches.setdefault(shelf.sources[row], Match(int(shelf.chunk_ids[row]), max(0, float(scores[place]))))
        if len(matches) == limit:
            break
    return list(matches.values())
