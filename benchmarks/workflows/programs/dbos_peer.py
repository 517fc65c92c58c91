"""One round on DBOS, tuned: its queue is polled every 10 ms and runs 16 workflows at once."""

import json
import sys
import time

import psycopg
from dbos import DBOS

DATABASE, RUNS, STEPS, SINGLES = sys.argv[1], *map(int, sys.argv[2:])
POLL_SECONDS = 0.01
UNFINISHED = "SELECT EXISTS (SELECT FROM dbos.workflow_status WHERE status IN ('ENQUEUED', 'PENDING'))"


@DBOS.step()
def add_one(number: int) -> int:
    return number + 1


@DBOS.workflow()
def count_up(number: int) -> int:
    for _ in range(STEPS):
        number = add_one(number)
    return number


def single() -> float:
    began = time.perf_counter()
    assert queue.enqueue(count_up, 0).get_result(polling_interval_sec=POLL_SECONDS) == STEPS
    return time.perf_counter() - began


def burst(runs: int) -> float:
    began = time.perf_counter()
    handles = [queue.enqueue(count_up, number) for number in range(runs)]
    while watcher.execute(UNFINISHED).fetchone()[0]:
        time.sleep(POLL_SECONDS)
    seconds = time.perf_counter() - began
    assert [handle.get_result() - STEPS for handle in handles] == list(range(runs))
    return seconds


DBOS(config={"name": "bench", "system_database_url": DATABASE, "log_level": "ERROR", "enable_otlp": False})
DBOS.launch()
queue = DBOS.register_queue(
    "bench", worker_concurrency=16, polling_interval_sec=POLL_SECONDS, on_conflict="always_update"
)
with psycopg.connect(DATABASE, autocommit=True) as watcher:
    burst(50)
    print(json.dumps({"singles": [single() for _ in range(SINGLES)], "seconds": burst(RUNS)}))
DBOS.destroy()
