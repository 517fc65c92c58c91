from apps.approvals import deciding
from apps.core import jobs


@jobs.sweep(every_seconds=15)
def expire_approvals() -> None:
    deciding.expire_overdue()
