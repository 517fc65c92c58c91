from apps.core import jobs
from apps.queries import results, runs


@jobs.sweep(every_seconds=30)
def fail_abandoned_queries() -> None:
    runs.fail_abandoned()


@jobs.sweep(every_seconds=600)
def erase_old_results() -> None:
    results.erase_old()
