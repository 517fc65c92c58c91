from apps.access import proposals
from apps.core import jobs


@jobs.sweep(every_seconds=300)
def expire_proposals() -> None:
    proposals.expire_overdue()
