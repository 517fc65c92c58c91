from apps.core import jobs
from apps.workflows.triggers import firing, schedules


@jobs.sweep(every_seconds=5)
def fire_triggers() -> None:
    schedules.tick()
    firing.start_waiting()


@jobs.sweep(every_seconds=86400)
def forget_old_firings() -> None:
    firing.forget_old()
