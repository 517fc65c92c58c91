from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.connectors import catalog, review
from apps.connectors.models import OAUTH_FIELDS, Connector, HealthCheck, LinkedAccount, ToolBinding
from apps.core.actor import MANAGERS
from apps.core.errors import Denied
from apps.web.sections import Section
from apps.web.serializers import BOOKKEEPING, RecordSerializer, ScopedSerializer, UpwardName
from apps.web.viewsets import RecordViewSet, ScopedViewSet


class ConnectorSerializer(RecordSerializer):
    next_sync_at = serializers.DateTimeField(read_only=True, allow_null=True)

    class Meta:
        model = Connector
        fields = [
            *["name", "type", "description", "owner", "config", "auth_mode", "secret", *OAUTH_FIELDS],
            *["readers", "sensitivity", "ceiling", "enabled", "reads_enabled", "writes_enabled", "sync_every"],
            *["health", "problem", "checked_at", "synced_at", "next_sync_at", "backoff_until", *BOOKKEEPING],
        ]


class BindingSerializer(RecordSerializer):
    approval_policy = UpwardName(ToolBinding._meta.get_field("approval_policy_id"), source="approval_policy_id")
    status = serializers.CharField(read_only=True)
    suggestion = serializers.SerializerMethodField(help_text="The preset that the upstream's own hints point to.")

    class Meta:
        model = ToolBinding
        fields = [
            *["name", "connector", "upstream_name", "capability", "source_types", "sensitivity", "approval_policy"],
            *["idempotent", "summary", "context_tool", "context_arguments", "timeout_seconds", "enabled"],
            *["status", "suggestion", "problem", "accepted", "offered", *BOOKKEEPING],
        ]

    def get_suggestion(self, row: ToolBinding) -> str:
        return review.suggestion(row).value


class AccountSerializer(ScopedSerializer):
    class Meta:
        model = LinkedAccount
        fields = ["id", "connector", "person", "created_at"]


class HealthCheckSerializer(ScopedSerializer):
    class Meta:
        model = HealthCheck
        fields = ["id", "connector", "first_seen_at", "last_seen_at", "findings"]


class ReviewSerializer(serializers.Serializer[Any]):
    version = serializers.IntegerField(help_text="The version of the binding that you reviewed.")


class ChoiceSerializer(ReviewSerializer):
    preset = serializers.ChoiceField(review.Preset.choices)


class BulkReviewSerializer(serializers.Serializer[Any]):
    tools = serializers.DictField(child=ChoiceSerializer(), help_text="By upstream name.")


class Connectors(RecordViewSet):
    queryset = Connector.objects.select_related("secret", "owner")
    serializer_class = ConnectorSerializer
    filterset_fields = ["name", "type", "health", "enabled"]

    @extend_schema(request=BulkReviewSerializer, responses=BindingSerializer(many=True))
    @action(detail=True, methods=["post"], pagination_class=None, filter_backends=[])
    def review(self, request: Request, pk: str) -> Response:
        """Give each of these tools a preset. Any but `block` accepts its definition."""
        connector, given = self.get_object(), BulkReviewSerializer(data=request.data)
        given.is_valid(raise_exception=True)
        choices = {name: review.Choice(**choice) for name, choice in given.validated_data["tools"].items()}
        settled = review.Review(self.actor, connector).settle(choices)
        return Response(BindingSerializer(settled, many=True, context=self.get_serializer_context()).data)


class Bindings(RecordViewSet):
    queryset = ToolBinding.objects.select_related("connector")
    serializer_class = BindingSerializer
    filterset_fields = ["name", "connector__name", "capability", "enabled"]

    @extend_schema(request=ReviewSerializer)
    @action(detail=True, methods=["post"])
    def accept(self, request: Request, pk: str) -> Response:
        """Pin a new or changed definition, so that the tool can be called."""
        binding, given = self.get_object(), ReviewSerializer(data=request.data)
        given.is_valid(raise_exception=True)
        catalog.accept(self.actor, binding, given.validated_data["version"])
        return Response(self.get_serializer(binding).data)


class Accounts(mixins.DestroyModelMixin, ScopedViewSet):
    """People link them in the browser, at /accounts/. The person, a steward or an admin may delete one."""

    queryset = LinkedAccount.objects.select_related("connector", "person")
    serializer_class = AccountSerializer
    filterset_fields = ["connector__name", "person__name"]

    def perform_destroy(self, instance: LinkedAccount) -> None:
        if self.actor.is_agent or not (instance.person_id == self.actor.principal.id or self.actor.has_role(MANAGERS)):
            raise Denied("Only its person, a steward or an admin may unlink an account.")
        instance.unlink(self.actor)


class HealthChecks(ScopedViewSet):
    """The history of connectors' health, newest first. The tool `connector_test` checks one now."""

    queryset = HealthCheck.objects.select_related("connector")
    serializer_class = HealthCheckSerializer
    filterset_fields = ["connector__name"]


RESOURCES = {
    "connectors": Connectors,
    "tool-bindings": Bindings,
    "linked-accounts": Accounts,
    "health-checks": HealthChecks,
}
SECTIONS = [Section(50, "connectors", ConnectorSerializer)]
