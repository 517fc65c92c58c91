from typing import Any

from rest_framework import serializers

from apps.sources.models import Source, SourceVersion
from apps.web.serializers import BOOKKEEPING, RecordSerializer, ScopedSerializer
from apps.web.viewsets import RecordViewSet, ScopedViewSet


class SourceSerializer(RecordSerializer):
    title = serializers.SerializerMethodField(help_text="Null unless you may read the source.")
    current_version_id = serializers.UUIDField(source="current_id", read_only=True)
    status = serializers.CharField(read_only=True)

    class Meta:
        model = Source
        fields = [
            *[
                "connector",
                "external_id",
                "title",
                "description",
                "inherits_readers",
                "readers",
                "sensitivity",
            ],
            *["status", "problem", "current_version_id", "removed_at", *BOOKKEEPING],
        ]

    def get_title(self, row: Source) -> str | None:
        return self.context["titles"].get(row.current_id)


class VersionSerializer(ScopedSerializer):
    """The text itself comes from the tool `source_read`, which records the reading."""

    source_id = serializers.UUIDField(read_only=True)

    class Meta:
        model = SourceVersion
        fields = ["id", "source_id", "number", "title", "content_hash", "observed_at", "sync_id"]


class Sources(RecordViewSet):
    queryset = Source.objects.select_related("connector")
    serializer_class = SourceSerializer
    filterset_fields = ["connector__name", "external_id"]
    http_method_names = ["get", "head", "patch"]

    def details(self, rows: list[Any]) -> dict[str, Any]:
        readable = SourceVersion.objects.visible_to(self.actor).filter(pk__in=[row.current_id for row in rows])
        return {"titles": dict(readable.values_list("pk", "title"))}


class Versions(ScopedViewSet):
    queryset = SourceVersion.objects.defer("text").order_by("-observed_at")
    serializer_class = VersionSerializer
    filterset_fields = ["source__id"]


RESOURCES = {"sources": Sources, "source-versions": Versions}
