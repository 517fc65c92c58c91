from typing import Any

import django_filters
from rest_framework import serializers

from apps.connectors.kinds import SourceKind
from apps.sources import listing, masking, records
from apps.sources.listing import Health
from apps.sources.models import Source, SourceRule, SourceVersion, Staleness, Trust
from apps.sources.models.terms import TERMS
from apps.web.sections import Section
from apps.web.serializers import BOOKKEEPING, Choice, RecordSerializer, ScopedSerializer
from apps.web.viewsets import RecordViewSet, ScopedViewSet


class OptionalChoice(Choice):
    def to_internal_value(self, data: Any) -> Any:
        return "" if data == "" else super().to_internal_value(data)


class TermsSerializer(RecordSerializer):
    serializer_choice_field = OptionalChoice

    def to_internal_value(self, data: Any) -> Any:
        """To name readers is to stop inheriting them."""
        given = super().to_internal_value(data)
        return {"inherits_readers": False} | given if "readers" in given else given


class SourceSettingsSerializer(TermsSerializer):
    """What staff set by hand."""

    class Meta:
        model = Source
        fields = ["description", "limitations", "inherits_readers", *TERMS]


class SourceSerializer(SourceSettingsSerializer):
    """The terms that can be written are the source's own. `effective` has those that count."""

    title = serializers.CharField(source="record.title", read_only=True, allow_null=True)
    uri = serializers.CharField(source="record.uri", read_only=True, allow_null=True)
    effective = serializers.JSONField(source="record.effective", read_only=True)
    closed_like = serializers.CharField(source="record.closed_like", read_only=True, allow_null=True)
    staleness = serializers.CharField(source="record.staleness", read_only=True)
    health = serializers.CharField(source="record.health", read_only=True)
    last_observed_at = serializers.DateTimeField(source="record.last_observed_at", read_only=True, allow_null=True)
    last_read_at = serializers.DateTimeField(source="record.last_read_at", read_only=True, allow_null=True)
    current_version_id = serializers.UUIDField(source="current_id", read_only=True)
    status = serializers.CharField(read_only=True)

    class Meta:
        model = Source
        fields = [
            *["connector", "external_id", "title", "uri", "kind", "document_type", "read_as", "permission"],
            *SourceSettingsSerializer.Meta.fields,
            *["effective", "staleness", "health", "status", "problem", "gaps", "last_observed_at", "last_read_at"],
            *["current_version_id", "closed_like", "removed_at", "quarantined_at", *BOOKKEEPING],
        ]


class SourceFilters(django_filters.FilterSet):
    connector = django_filters.CharFilter(method="narrow")
    path = django_filters.CharFilter(method="narrow")
    domain = django_filters.CharFilter(method="narrow")
    kind = django_filters.ChoiceFilter(method="narrow", choices=SourceKind.choices)
    trust = django_filters.ChoiceFilter(method="narrow", choices=Trust.choices)
    staleness = django_filters.ChoiceFilter(method="narrow", choices=Staleness.choices)
    health = django_filters.ChoiceFilter(method="narrow", choices=Health.choices)
    closed = django_filters.BooleanFilter(method="narrow")
    ownerless = django_filters.BooleanFilter(method="narrow")

    class Meta:
        model = Source
        fields = ["connector__name", "external_id"]

    def narrow(self, sources: Any, name: str, value: Any) -> Any:
        return listing.narrow(sources, **{name: value})


class Sources(RecordViewSet):
    queryset = Source.objects.select_related("connector", "owner")
    serializer_class = SourceSerializer
    filterset_class = SourceFilters
    http_method_names = ["get", "head", "patch"]

    def details(self, rows: list[Any]) -> dict[str, Any]:
        records.attach(self.actor, rows)
        return {}


class VersionSerializer(ScopedSerializer):
    """The text itself comes from the tool `source_read`, which records the reading."""

    source_id = serializers.UUIDField(read_only=True)
    title = serializers.SerializerMethodField()

    class Meta:
        model = SourceVersion
        fields = [
            *["id", "source_id", "number", "title", "length", "content_hash", "schema_hash"],
            *["observed_at", "valid_until", "purged_at", "sync_id", "call_id", "drawn_from"],
        ]

    def get_title(self, version: SourceVersion) -> str:
        return masking.for_reader(self.context["actor"], version.source.connector_id, version.title)


class Versions(ScopedViewSet):
    queryset = SourceVersion.objects.select_related("source").defer("text", "places").order_by("-observed_at")
    serializer_class = VersionSerializer
    filterset_fields = ["source__id"]


class SourceRuleSerializer(TermsSerializer):
    class Meta:
        model = SourceRule
        fields = ["name", "connector", "pattern", "priority", "inherits_readers", *TERMS, *BOOKKEEPING]


class Rules(RecordViewSet):
    queryset = SourceRule.objects.select_related("connector", "owner")
    serializer_class = SourceRuleSerializer
    filterset_fields = ["name", "connector__name"]


RESOURCES = {"sources": Sources, "source-versions": Versions, "source-rules": Rules}
SECTIONS = [Section(65, "source_rules", SourceRuleSerializer)]
