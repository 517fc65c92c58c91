"""Ranks the sources in a reader's view, by BM25 and by meaning.

Everything is computed over that view alone, term statistics too, so what someone may not read affects neither their
results nor their scores.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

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


def rank(shelf: Shelf, view: View, query: str, vector: Scores | None, limit: int) -> list[Match]:
    """The best passage of each matching source, best first, scored from 0 to 1."""
    if not view.size:
        return []
    by_keyword, with_identifiers = _bm25(shelf, view, query)
    embedded, matches = view.embedded, dict[int, Match]()
    while True:
        rows, scores = _shortlisted(
            shelf, by_keyword, with_identifiers, embedded, vector if view.size_embedded else None
        )
        scores *= not matches  # a later round holds only what ranked too low to score
        for row, score in zip(rows, scores, strict=True):
            matches.setdefault(shelf.sources[row], Match(int(shelf.chunk_ids[row]), max(0, float(score))))
            if len(matches) == limit:
                break
        if len(matches) == limit or len(rows) < KEYWORD_SHORTLIST:
            return list(matches.values())
        # A few long documents have filled the shortlists, so the next round is without them.
        others = ~np.isin(shelf.sources, list(matches))
        by_keyword, embedded = by_keyword * others, embedded & others
        with_identifiers = [holding[others[holding]] for holding in with_identifiers]


def absent_identifiers(shelf: Shelf, view: View, query: str) -> list[str]:
    """Those of the query that no passage in the view holds, so that hits are only like them."""
    identifiers = terms.identifiers(query) if view.size else {}
    postings = _postings(shelf, np.array(list(identifiers), terms.TERM)) if identifiers else ()
    pairs = zip(identifiers.values(), postings, strict=True)
    return [written for written, (rows, _) in pairs if np.isinf(view.damping[rows]).all()]


def _shortlisted(
    shelf: Shelf, by_keyword: Scores, with_identifiers: list[Rows], embedded: NDArray[np.bool_], vector: Scores | None
) -> tuple[Rows, Scores]:
    """The matching rows of both shortlists, best first."""
    shortlists = [_best(by_keyword, KEYWORD_SHORTLIST), *with_identifiers]
    if vector is not None:
        shortlists.append(_nearest_by_signs(shelf, embedded, vector))
    rows = np.sort(np.concatenate(shortlists))
    rows = rows[np.diff(rows, prepend=-1) > 0]
    if not len(rows):
        return rows, by_keyword[rows]
    scores, is_match = _scaled(by_keyword[rows]), by_keyword[rows] > 0
    if vector is not None:
        scores, is_similar = _with_meaning(scores, is_match, _vectors(shelf, rows, len(vector)), vector)
        is_match |= is_similar
    if with_identifiers:
        found = sum(np.isin(rows, holding) for holding in with_identifiers)
        scores = (scores + found) / (1 + len(with_identifiers))
    rows, scores = rows[is_match], scores[is_match]
    order = np.lexsort((shelf.chunk_ids[rows], -scores))
    return rows[order], scores[order]


def _bm25(shelf: Shelf, view: View, query: str) -> tuple[Scores, list[Rows]]:
    """The score of every row, and the rows that hold each of the query's identifiers."""
    wanted, identifiers = terms.distinct(query), terms.identifiers(query)
    scores, with_identifiers = np.zeros(len(view.damping), np.float32), []
    for term, (rows, counts) in zip(wanted.tolist(), _postings(shelf, wanted), strict=True):
        weights = counts / (counts + view.damping.take(rows))
        if holding := np.count_nonzero(weights > 0):
            weights *= math.log(1 + (view.size - holding + 0.5) / (holding + 0.5))
            np.add.at(scores, rows, weights)
            # One that is everywhere, such as a form's number, is no better than a word.
            if term in identifiers and holding <= MEANING_SHORTLIST:
                with_identifiers.append(rows[weights > 0])
    return scores, with_identifiers


def _postings(shelf: Shelf, wanted: NDArray[np.uint32]) -> Iterator[tuple[Rows, NDArray[np.uint8]]]:
    """For each term: the rows that hold it, and how often."""
    spans = [
        map(slice, *(segment.offsets[segment.terms.searchsorted(wanted, side)].tolist() for side in ("left", "right")))
        for segment in shelf.segments
    ]
    for cuts in zip(*spans, strict=True):
        rows = np.repeat(shelf.starts[:-1], [cut.stop - cut.start for cut in cuts])
        rows += np.concatenate([segment.rows[cut] for segment, cut in zip(shelf.segments, cuts, strict=True)])
        yield rows, np.concatenate([segment.counts[cut] for segment, cut in zip(shelf.segments, cuts, strict=True)])


def _best(scores: Scores, size: int) -> Rows:
    rows = np.flatnonzero(scores > 0)
    if len(rows) <= size:
        return rows
    positive = scores.take(rows)
    return rows[positive >= np.partition(positive, -size)[-size]]


def _nearest_by_signs(shelf: Shelf, embedded: NDArray[np.bool_], vector: Scores) -> Rows:
    """Vectors that point alike agree in most signs, and signs are compared many times faster."""
    among = np.count_nonzero(embedded)
    size = max(MEANING_SHORTLIST, int(MEANING_SHARE * among))
    if among <= size:
        return np.flatnonzero(embedded)
    signs, agreeing = segment_files.signs_of(-vector[None]), np.zeros(len(embedded), np.uint16)
    for start, segment in zip(shelf.starts.tolist(), shelf.segments, strict=False):
        if segment.vectors.shape[1] == len(vector):
            np.bitwise_count(segment.signs ^ signs).sum(axis=0, out=agreeing[start : start + len(segment.scales)])
    agreeing *= embedded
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
