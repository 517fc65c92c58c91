"""Search's quality, its growth with the corpus, and its speed beside LlamaIndex. See docs/benchmarks.md."""

import argparse
import json
import sys
from typing import Any

from django.conf import settings

from apps.llm.local_embedder import MINILM
from benchmarks.rig import Rig, say
from benchmarks.search import corpus, quality, scale
from cortex.home import cache_folder

PARTS = ["quality", "resync", "growth", "race"]


def run(part: str, rig: Rig) -> dict[str, Any]:
    if part == "quality":
        cortex = rig.cortex("cortex")
        return {name: quality.judge(rig, cortex, name) for name in quality.names()}
    if part == "resync":
        return quality.resync(rig, rig.cortex("cortex"))
    blended = corpus.make(scale.LARGE if part == "growth" else scale.RACED)
    return (scale.grow if part == "growth" else scale.race)(rig, blended, scale.serve_vectors(rig, blended))


def main() -> None:
    parser = argparse.ArgumentParser(prog="bin/bench search", description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append")
    options = parser.parse_args()
    if not quality.names():
        sys.exit(f"{quality.COLLECTIONS} holds no collection in BEIR's layout. Set CORTEX_TEST_DATA to its parent.")
    settings.configure(
        CORTEX_SEARCH_LANGUAGE="english",
        CORTEX_EMBEDDING_MODEL=MINILM,
        CORTEX_EMBEDDING_URL="",
        CORTEX_MODELS=cache_folder() / "models",
    )
    results = {}
    for part in options.only or PARTS:
        with Rig() as rig:
            results[part] = run(part, rig)
        say(f"{part}: {json.dumps(results[part])}")
    ratios = {name: results["race"].pop(name) for name in list(results.get("race", ())) if "_vs_" in name}
    print(json.dumps({**results, "ratios": ratios}))


main()
