"""Recall, time and memory as the corpus grows, and the race with LlamaIndex. The vectors are precomputed."""

import os
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from benchmarks.rig import Cortex, Rig, python_with, say
from benchmarks.search import client
from benchmarks.search.corpus import SHARES, Corpus
from benchmarks.search.exhaustive import Exhaustive
from cortex.local.postgres import Postgres

PROGRAMS = Path(__file__).parent / "programs"
SMALL, RACED, LARGE = 20_000, 50_000, 200_000
PER_FILE = 10
ROUNDS = 3
LLAMAINDEX = "llama-index-vector-stores-postgres~=0.9.0"


@dataclass(frozen=True)
class Filled:
    cortex: Cortex
    homes: NDArray[np.str_]
    seconds: float
    worker_megabytes: int

    def readable_by(self, reader: str) -> NDArray[np.bool_]:
        return self.homes <= reader


def serve_vectors(rig: Rig, corpus: Corpus) -> str:
    corpus.save(rig.folder, RACED)
    return rig.server("vectors", [sys.executable, str(PROGRAMS / "vectors.py"), str(rig.folder)])


def fill(rig: Rig, corpus: Corpus, endpoint: str, size: int, per_file: int = PER_FILE) -> Filled:
    name = f"{size}-by-{per_file}"
    cortex = rig.cortex(name, {"CORTEX_EMBEDDING_URL": endpoint, "CORTEX_EMBEDDING_MODEL": "precomputed"})
    homes = corpus.write(rig.folder / f"{name}-files", size, per_file)
    rules = [
        {
            "name": home,
            "connector": "files",
            "pattern": f"{home}/**",
            "inherits_readers": False,
            "readers": [f"user:{reader}" for reader in SHARES if reader >= home],
        }
        for home in SHARES
    ]
    connectors = [client.folder_connector("files", rig.folder / f"{name}-files")]
    client.apply(cortex, users=[{"name": reader} for reader in SHARES], connectors=connectors, source_rules=rules)
    say(f"Syncing {size:,} passages, {per_file} to a file ...")
    workers, peak = _sync_workers(cortex), 0
    with ThreadPoolExecutor(1) as thread:
        syncing = thread.submit(client.sync, cortex, "files")
        while not wait([syncing], 0.05).done:
            peak = max(peak, *(worker.memory_info().rss for worker in workers))
    with cortex.database() as database:
        if (stored := database.execute("SELECT count(*) FROM search_chunk").fetchone()) != (size,):
            raise RuntimeError(f"{stored} passages were stored, not {size}.")
    return Filled(cortex, homes, syncing.result(), peak >> 20)


def grow(rig: Rig, corpus: Corpus, endpoint: str) -> dict[str, Any]:
    small, large = fill(rig, corpus, endpoint, SMALL), fill(rig, corpus, endpoint, LARGE)
    exhaustive, readers = Exhaustive(corpus, LARGE, PER_FILE), {}
    for reader, share in SHARES.items():
        callers = [client.Caller(filled.cortex, reader) for filled in (small, large)]
        rounds = [[client.timed(caller, corpus.queries) for caller in callers] for _ in range(ROUNDS)]
        expected = exhaustive.top_ten(large.readable_by(reader))
        agreed = sum(len(set(found) & set(due)) for found, due in zip(rounds[0][1][0], expected, strict=True))
        readers[f"{share:.1%}"] = {
            "recall_at_10": round(agreed / sum(map(len, expected)), 3),
            "small_ms": round(statistics.median(at_small[1] for at_small, _ in rounds), 1),
            "large_ms": round(statistics.median(at_large[1] for _, at_large in rounds), 1),
            "slowdown": round(statistics.median(at_large[1] / at_small[1] for at_small, at_large in rounds), 2),
        }
    return {
        "readers": readers,
        "sync_seconds": {"small": round(small.seconds, 1), "large": round(large.seconds, 1)},
        "worker_megabytes": {"small": small.worker_megabytes, "large": large.worker_megabytes},
    }


def race(rig: Rig, corpus: Corpus, endpoint: str) -> dict[str, float]:
    python = python_with(LLAMAINDEX)
    tiny_files, filled = fill(rig, corpus, endpoint, RACED, per_file=1), fill(rig, corpus, endpoint, RACED)
    np.save(rig.folder / "readable.npy", filled.readable_by("c"))
    with filled.cortex.database() as database:
        database.execute("CREATE DATABASE peer")
    say("Loading LlamaIndex ...")
    environment = os.environ | {"DATABASE_URL": Postgres(filled.cortex.home).url.removesuffix("cortex") + "peer"}
    command = [python, str(PROGRAMS / "llamaindex.py"), str(rig.folder)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment) as peer:
        assert peer.stdin
        assert peer.stdout
        peer_seconds, caller, rounds = float(peer.stdout.readline()), client.Caller(filled.cortex, "c"), []
        for _ in range(ROUNDS):
            print(file=peer.stdin, flush=True)
            rounds.append((float(peer.stdout.readline()), client.timed(caller, corpus.queries)[1]))
    return {
        "llamaindex_seconds": round(peer_seconds, 1),
        "cortex_seconds": round(filled.seconds, 1),
        "cortex_tiny_files_seconds": round(tiny_files.seconds, 1),
        "llamaindex_ms": round(statistics.median(theirs for theirs, _ in rounds), 1),
        "cortex_ms": round(statistics.median(ours for _, ours in rounds), 1),
        "ingest_vs_llamaindex": round(peer_seconds / filled.seconds, 2),
        "tiny_files_ingest_vs_llamaindex": round(peer_seconds / tiny_files.seconds, 2),
        "query_vs_llamaindex": round(statistics.median(theirs / ours for theirs, ours in rounds), 2),
    }


def _sync_workers(cortex: Cortex) -> list[psutil.Process]:
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if process.cmdline()[-1:] == ["sync"] and process.environ()["CORTEX_HOME"] == str(cortex.home.path):
                found.append(process)
    return found
