from apps.adapters.models import Sync
from apps.web.serializers import ScopedSerializer
from apps.web.viewsets import ScopedViewSet


class SyncSerializer(ScopedSerializer):
    class Meta:
        model = Sync
        fields = [
            *["id", "connector", "status", "done", "total", "added", "updated", "removed", "failed"],
            *["skipped", "skip_reasons", "removal", "error", "warning", "created_at", "finished_at"],
        ]


class Syncs(ScopedViewSet):
    """Start one with the tool `connector_sync`, and confirm its `removal` with `sync_confirm_removal`."""

    queryset = Sync.objects.select_related("connector")
    serializer_class = SyncSerializer
    filterset_fields = ["connector__name", "status"]


RESOURCES = {"syncs": Syncs}
