from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.connectors import catalog
from apps.connectors.models import Connector, ToolBinding
from apps.web.sections import Section
from apps.web.serializers import BOOKKEEPING, RecordSerializer, UpwardName
from apps.web.viewsets import RecordViewSet


class ConnectorSerializer(RecordSerializer):
    class Meta:
        model = Connector
        fields = [
            *[
                "name",
                "type",
                "description",
                "config",
                "secret",
                "readers",
                "sensitivity",
                "ceiling",
                "enabled",
                "sync_every",
            ],
            *["health", "problem", "checked_at", "synced_at", *BOOKKEEPING],
        ]


class BindingSerializer(RecordSerializer):
    approval_policy = UpwardName(ToolBinding._meta.get_field("approval_policy_id"), source="approval_policy_id")
    status = serializers.CharField(read_only=True)

    class Meta:
        model = ToolBinding
        fields = [
            *[
                "name",
                "connector",
                "upstream_name",
                "capability",
                "sensitivity",
                "approval_policy",
                "idempotent",
            ],
            *["summary", "context_tool", "context_arguments"],
            *["timeout_seconds", "enabled", "status", "problem", "accepted", "offered", *BOOKKEEPING],
        ]


class ReviewSerializer(serializers.Serializer[Any]):
    version = serializers.IntegerField(help_text="The version of the binding that you reviewed.")


class Connectors(RecordViewSet):
    queryset = Connector.objects.select_related("secret")
    serializer_class = ConnectorSerializer
    filterset_fields = ["name", "type", "health", "enabled"]


class Bindings(RecordViewSet):
    queryset = ToolBinding.objects.select_related("connector")
    serializer_class = BindingSerializer
    filterset_fields = ["name", "connector__name", "capability", "enabled"]

    @extend_schema(request=ReviewSerializer)
    @action(detail=True, methods=["post"])
    def accept(self, request: Request, pk: str) -> Response:
        """Pin a new or changed definition, so that the tool can be called."""
        binding, review = self.get_object(), ReviewSerializer(data=request.data)
        review.is_valid(raise_exception=True)
        catalog.accept(self.actor, binding, review.validated_data["version"])
        return Response(self.get_serializer(binding).data)


RESOURCES = {"connectors": Connectors, "tool-bindings": Bindings}
SECTIONS = [Section(50, "connectors", ConnectorSerializer)]
