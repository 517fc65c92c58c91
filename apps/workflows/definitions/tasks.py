from apps.core import jobs
from apps.workflows.definitions import trials


@jobs.sweep(every_seconds=5)
def advance_tests() -> None:
    trials.advance()
