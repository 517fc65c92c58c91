from apps.workflows.triggers import schedules
from apps.workflows.triggers.models import Trigger

PUBLIC = {"hooks/(?P<hook>[^/]+)/?"}


def furnish(demo):
    demo.apply(
        workflows=[{"name": "idle", "nodes": [{"id": "start", "type": "trigger"}]}],
        triggers=[{"name": "idle", "workflow": "idle", "run_as": "demo-admin", "cron": "@yearly"}],
    )
    schedules.tick(demo.get(Trigger, name="idle").next_at)
