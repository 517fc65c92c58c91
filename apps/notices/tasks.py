from apps.core import jobs
from apps.notices import delivering


@jobs.sweep(every_seconds=5)
def deliver_notices() -> None:
    delivering.deliver_due()


@jobs.sweep(every_seconds=3600)
def forget_old_notices() -> None:
    delivering.forget_old()
