"""A corpus of any size, of English text with vectors that suit it.

Embedding 200,000 passages would take an hour. So each blends three real passages: its text is a part of each, and
its vector is the same blend of their real vectors.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.rig import say
from benchmarks.search import quality
from cortex.home import cache_folder

CHARACTERS = 900
PARENTS = 3
MOST_QUERIES = 100
SHARES = {"a": 0.001, "b": 0.01, "c": 0.5, "d": 1.0}
"""By reader, who reads the folder of that name and those before it."""


@dataclass(frozen=True)
class Corpus:
    texts: list[str]
    vectors: NDArray[np.float32]
    queries: list[str]
    query_vectors: NDArray[np.float32]

    def write(self, folder: Path, size: int, per_file: int) -> NDArray[np.str_]:
        """Writes the first passages as files named for their first, and returns the folder that each is in."""
        files = size // per_file
        places = np.random.default_rng(2).permutation(files) / files
        homes = np.array(list(SHARES))[np.searchsorted(list(SHARES.values()), places, side="right")]
        for home in SHARES:
            (folder / home).mkdir(parents=True)
        for first, home in zip(range(0, size, per_file), homes, strict=True):
            (folder / home / f"{first}.md").write_text("\n\n".join(self.texts[first : first + per_file]))
        return np.repeat(homes, per_file)

    def save(self, folder: Path, size: int) -> None:
        """For the programs that run beside the benchmark."""
        np.save(folder / "vectors.npy", self.vectors)
        np.save(folder / "query_vectors.npy", self.query_vectors)
        (folder / "texts.json").write_text(json.dumps({"queries": self.queries, "passages": self.texts[:size]}))


def make(size: int) -> Corpus:
    real, chance = _real(), np.random.default_rng(1)
    texts, parents = real["texts"].tolist(), chance.integers(len(real["texts"]), size=(size, PARENTS))
    shares = chance.dirichlet([2] * PARENTS, size).astype(np.float32)
    vectors = sum(real["vectors"][parents[:, n]] * shares[:, n, None] for n in range(PARENTS))
    passages = []
    for number, (theirs, lengths) in enumerate(zip(parents.tolist(), (shares * CHARACTERS).tolist(), strict=True)):
        parts = [_stretch(texts[parent], int(length), number) for parent, length in zip(theirs, lengths, strict=True)]
        passages.append(f"## Passage {number}\n{' '.join(parts)}")
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return Corpus(passages, vectors, real["queries"].tolist(), real["query_vectors"])


def _stretch(text: str, length: int, seed: int) -> str:
    start = seed * 7919 % (len(text) - length)
    return " ".join(text[start : start + length].split()[1:-1])


def _real() -> dict[str, Any]:
    """The collections' longer abstracts and some of their queries, embedded once by the default model."""
    kept = cache_folder() / "peers" / f"search-{'-'.join(quality.names())}.npz"
    if not kept.exists():
        from apps.llm import embeddings

        say("Embedding the real passages, which is done once ...")
        documents = [document["text"] for name in quality.names() for document in quality.records(name, "corpus")]
        texts = [text[:1200] for text in documents if len(text) > CHARACTERS]
        asked = [query["text"] for name in quality.names() for query in quality.records(name, "queries")]
        queries = asked[:: max(1, len(asked) // MOST_QUERIES)][:MOST_QUERIES]
        vectors, query_vectors = embeddings.embed_passages(texts), embeddings.embed_passages(queries)
        kept.parent.mkdir(parents=True, exist_ok=True)
        np.savez(kept, texts=texts, vectors=vectors, queries=queries, query_vectors=query_vectors)
    return dict(np.load(kept))
