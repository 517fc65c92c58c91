"""The documented ranking, over every readable passage and with exact vectors. It shares only its terms with Cortex."""

import math

import numpy as np
from numpy.typing import NDArray

from apps.search import terms
from benchmarks.search.corpus import Corpus

K1, B = 1.2, 0.75


class Exhaustive:
    def __init__(self, corpus: Corpus, size: int, per_file: int) -> None:
        self.corpus, self.per_file = corpus, per_file
        streams = [terms.of(self._as_indexed(number)) for number in range(size)]
        self.lengths = np.array([len(stream) // terms.TERM.itemsize for stream in streams])
        stream, holders = np.frombuffer(b"".join(streams), terms.TERM), np.repeat(np.arange(size), self.lengths)
        asked = np.isin(stream, terms.distinct(" ".join(corpus.queries)))
        self.stream, self.holders = stream[asked], holders[asked]
        order = np.argsort(self.stream, kind="stable")
        self.stream, self.holders = self.stream[order], self.holders[order]

    def top_ten(self, readable: NDArray[np.bool_]) -> list[list[str]]:
        rows = np.flatnonzero(readable)
        vectors = self.corpus.vectors[rows]
        pairs = zip(self.corpus.queries, self.corpus.query_vectors, strict=True)
        return [self._rank(rows, vectors, query, vector) for query, vector in pairs]

    def _rank(
        self, rows: NDArray[np.intp], vectors: NDArray[np.float32], query: str, vector: NDArray[np.float32]
    ) -> list[str]:
        lengths, bm25, identifiers = self.lengths[rows], np.zeros(len(rows)), np.zeros(len(rows))
        for term in terms.distinct(query):
            holders = self.holders[self.stream.searchsorted(term) : self.stream.searchsorted(term, "right")]
            counts = np.bincount(holders, minlength=len(self.lengths))[rows]
            holding = np.count_nonzero(counts)
            rarity = math.log(1 + (len(rows) - holding + 0.5) / (holding + 0.5))
            bm25 += rarity * counts / (counts + K1 * (1 - B + B * lengths / lengths.mean()))
            identifiers += (counts > 0) * (term in terms.identifiers(query))
        is_match = (bm25 > 0) | (vectors @ vector >= 0.25)
        first = (_scaled(bm25) + _scaled(vectors @ vector)) * is_match
        best = np.argsort(-first)[:3]
        weights = np.maximum(first[best], 0)
        moved = vector + (weights @ vectors[best] / max(weights.sum(), 1e-9)).astype(np.float32)
        scores = (_scaled(bm25) + _scaled(vectors @ moved)) / 2 + identifiers
        ranked = rows[is_match][np.argsort(-scores[is_match])][: 10 * self.per_file]
        return list(dict.fromkeys(str(row - row % self.per_file) for row in ranked))[:10]

    def _as_indexed(self, number: int) -> str:
        """With the title of its file, or as the first passage, with the file's name."""
        first = number - number % self.per_file
        return f"{'Passage ' * (number != first)}{first} {self.corpus.texts[number]}"


def _scaled(scores: NDArray[np.floating]) -> NDArray[np.floating]:
    low = np.sort(scores)[-100] if len(scores) >= 100 else 0
    scaled = (scores - low) / max(scores.max() - low, 1e-9)
    return np.where(scaled > 0, scaled, scaled / 1000)
