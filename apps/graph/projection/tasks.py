from apps.core import jobs
from apps.graph.projection import applying


@jobs.sweep(every_seconds=5)
def sweep_projections() -> None:
    applying.take_turns()
