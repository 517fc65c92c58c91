from apps.core import jobs
from apps.core.models import Workspace
from apps.sources import reporting, retention, watching


@jobs.sweep(every_seconds=120)
def watch_sources() -> None:
    for workspace_id in Workspace.objects.values_list("pk", flat=True):
        watching.watch(workspace_id)


@jobs.sweep(every_seconds=3600)
def report_health() -> None:
    for workspace_id in Workspace.objects.values_list("pk", flat=True):
        reporting.report(workspace_id)


@jobs.sweep(every_seconds=600)
def purge_old_text() -> None:
    retention.purge()
