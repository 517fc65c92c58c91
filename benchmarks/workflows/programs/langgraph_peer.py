"""One round on LangGraph, tuned: eight threads with a connection each. It has no queue, so nothing is spent on one."""

import json
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, TypedDict

from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import START, StateGraph

DATABASE, RUNS, STEPS, SINGLES = sys.argv[1], *map(int, sys.argv[2:])
THREADS = 8


class Count(TypedDict):
    number: int


def add_one(state: Count) -> Count:
    return {"number": state["number"] + 1}


def single(graph: Any) -> float:
    began, thread = time.perf_counter(), {"configurable": {"thread_id": str(uuid.uuid4())}}
    assert graph.invoke({"number": 0}, thread, durability="sync") == {"number": STEPS}
    return time.perf_counter() - began


def burst(runs: int) -> float:
    began = time.perf_counter()
    with ThreadPoolExecutor(THREADS) as threads:
        list(threads.map(lambda place: [single(graphs[place]) for _ in range(place, runs, THREADS)], range(THREADS)))
    return time.perf_counter() - began


line = StateGraph(Count).add_sequence([(f"add{place}", add_one) for place in range(STEPS)]).add_edge(START, "add0")
with ExitStack() as stack:
    savers = [stack.enter_context(PostgresSaver.from_conn_string(DATABASE)) for _ in range(THREADS)]
    savers[0].setup()
    graphs = [line.compile(checkpointer=saver) for saver in savers]
    burst(50)
    print(json.dumps({"singles": [single(graphs[0]) for _ in range(SINGLES)], "seconds": burst(RUNS)}))
