from apps.approvals import chasing, deciding
from apps.core import jobs


@jobs.sweep(every_seconds=15)
def expire_approvals() -> None:
    deciding.expire_overdue()


@jobs.sweep(every_seconds=15)
def chase_approvals() -> None:
    chasing.chase()


@jobs.sweep(every_seconds=60)
def review_shortages() -> None:
    chasing.review_shortages()
