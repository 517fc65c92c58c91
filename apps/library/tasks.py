from apps.core import jobs
from apps.library.models import Original


@jobs.sweep(every_seconds=3600)
def sweep_originals() -> None:
    """A file goes when retention has erased its text."""
    Original.objects.filter(version__valid_until__isnull=False, version__text="").only("pk").delete()
