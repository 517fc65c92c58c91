from typing import Any

from rest_framework import serializers

from apps.connectors.models import Connector
from apps.queries.models import QueryPolicy, QueryRun, SavedQuery
from apps.web.sections import Section
from apps.web.serializers import BOOKKEEPING, Named, RecordSerializer, ScopedSerializer
from apps.web.viewsets import ArgumentsViewSet, RecordViewSet


class PolicySerializer(RecordSerializer):
    class Meta:
        model = QueryPolicy
        fields = [
            *["name", "connector", "hold_above", "cost_limit", "hold_stale", "approval_policy", "own_sql"],
            *["keep_results", *BOOKKEEPING],
        ]
        extra_kwargs: dict[str, Any] = {"connector": {"validators": []}}


class RunSerializer(ScopedSerializer):
    source_id = serializers.UUIDField(read_only=True, allow_null=True)
    private_fields = ["title", "request", "sql", "sql_hash", "parameters", "tables", "row_count", "detail"]

    class Meta:
        model = QueryRun
        fields = [
            *["id", "status", "connector", "model_version", "principal", "acted_for", "via", "sensitivity"],
            *["title", "request", "sql", "sql_hash", "parameters", "tables", "row_count", "detail", "truncated"],
            *["approval_id", "source_id", "created_at", "started_at", "finished_at", "kept_until"],
        ]


class ReadableConnector(Named):
    def get_queryset(self) -> Any:
        return Connector.readable_by(self.context["actor"])


class SavedSerializer(RecordSerializer):
    connector = ReadableConnector()

    class Meta:
        model = SavedQuery
        fields = ["title", "connector", "query", "shared", "owner", *BOOKKEEPING]


class QueryPolicies(RecordViewSet):
    queryset = QueryPolicy.objects.select_related("connector", "approval_policy")
    serializer_class = PolicySerializer
    filterset_fields = ["name", "connector__name"]


class QueryRuns(ArgumentsViewSet):
    """`metric_result` gives a run's rows, and `query_cancel` stops it."""

    queryset = QueryRun.objects.select_related("connector", "principal", "acted_for").defer("result")
    serializer_class = RunSerializer
    filterset_fields = ["status", "connector__name", "principal__name"]


class SavedQueries(RecordViewSet):
    """To run one, give its `query` to `metric_query`."""

    queryset = SavedQuery.objects.select_related("connector", "owner")
    serializer_class = SavedSerializer
    filterset_fields = ["title", "shared", "connector__name"]


RESOURCES = {"query-policies": QueryPolicies, "query-runs": QueryRuns, "saved-queries": SavedQueries}
SECTIONS = [Section(85, "query_policies", PolicySerializer)]
