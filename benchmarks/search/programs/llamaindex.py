"""LlamaIndex's PostgreSQL store, tuned. It prints its time to load, then its median query for each line of input."""

import json
import os
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import psycopg2
from llama_index.core.schema import TextNode
from llama_index.core.vector_stores import MetadataFilter, MetadataFilters, VectorStoreQuery
from llama_index.vector_stores.postgres import PGVectorStore

BATCH = 500

folder, url = Path(sys.argv[1]), os.environ["DATABASE_URL"]
texts, readable = json.loads((folder / "texts.json").read_text()), np.load(folder / "readable.npy").tolist()
vectors, query_vectors = np.load(folder / "vectors.npy", mmap_mode="r"), np.load(folder / "query_vectors.npy")


def store(**options: object) -> PGVectorStore:
    opened = PGVectorStore.from_params(
        connection_string=url.replace("postgresql:", "postgresql+psycopg2:"),
        async_connection_string=url.replace("postgresql:", "postgresql+asyncpg:"),
        embed_dim=vectors.shape[1],
        hybrid_search=True,
        use_jsonb=True,
        **options,
    )
    opened.add([])  # which creates its table and indexes
    return opened


def node(number: int) -> TextNode:
    metadata = {"open": int(readable[number])}
    return TextNode(
        id_=str(number), text=texts["passages"][number], embedding=vectors[number].tolist(), metadata=metadata
    )


# Loading first and building the graph afterwards is much its quicker way.
loading = store()
began = time.perf_counter()
for start in range(0, len(readable), BATCH):
    loading.add([node(number) for number in range(start, min(start + BATCH, len(readable)))])
tuned = store(
    hnsw_kwargs={"hnsw_m": 16, "hnsw_ef_construction": 64, "hnsw_ef_search": 100},
    create_engine_kwargs={"connect_args": {"options": "-c hnsw.iterative_scan=relaxed_order"}},
)
seconds = time.perf_counter() - began
database = psycopg2.connect(url)
database.autocommit = True
database.cursor().execute("CREATE INDEX ON data_llamaindex (((metadata_->>'open')::float))")
database.cursor().execute("VACUUM ANALYZE data_llamaindex")
print(seconds, flush=True)

only_readable = MetadataFilters(filters=[MetadataFilter(key="open", operator=">", value=0)])
for _ in sys.stdin:
    times = []
    for text, vector in zip(texts["queries"], query_vectors.tolist(), strict=True):
        began = time.perf_counter()
        query = VectorStoreQuery(vector, similarity_top_k=10, query_str=text, mode="hybrid", filters=only_readable)
        found = tuned.query(query).ids
        times.append(time.perf_counter() - began)
        assert len(found) >= 10
        assert all(readable[int(number)] for number in found)
    print(statistics.median(times) * 1000, flush=True)
