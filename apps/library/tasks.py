from apps.core import jobs
from apps.library.models import Original


@jobs.sweep(every_seconds=3600)
def sweep_originals() -> None:
    """A file goes when retention has erased its text."""
    Original.objects.filter(version__purged_at__isnull=False).only("pk").delete()
