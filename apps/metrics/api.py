from typing import Any

from django.db import transaction
from rest_framework import serializers

from apps.core.models import Record
from apps.ledger import changes
from apps.metrics.governance import versions
from apps.metrics.models import ModelVersion, SemanticModel
from apps.web.sections import Section
from apps.web.serializers import BOOKKEEPING, Named, RecordSerializer, ScopedSerializer
from apps.web.viewsets import RecordViewSet, ScopedViewSet


class SemanticModelSerializer(RecordSerializer):
    definition = serializers.JSONField(
        source="approved_definition",
        required=False,
        help_text="The approved one, or null. One that you give becomes the draft.",
    )
    draft_number = serializers.IntegerField(source="draft.number", read_only=True, allow_null=True)

    class Meta:
        model = SemanticModel
        fields = [
            *["name", "connector", "description", "owner", "definition", "approved_number", "draft_number"],
            *BOOKKEEPING,
        ]
        extra_kwargs: dict[str, Any] = {"connector": {"validators": []}}

    def _with_blanks(self, data: Any) -> dict[str, Any]:
        given = super()._with_blanks(data)
        return {name: value for name, value in given.items() if name != "definition" or value is not None}

    def assign(self, record: Any, name: str, value: Any) -> None:
        if name != "approved_definition":
            super().assign(record, name, value)

    @transaction.atomic
    def commit(self, record: Record, relations: dict[str, Any]) -> changes.Outcome:
        assert isinstance(record, SemanticModel)
        outcome = super().commit(record, relations)
        if "approved_definition" not in self.validated_data:
            return outcome
        stored = versions.store(self.context["actor"], record.connector, self.validated_data["approved_definition"])
        record.refresh_from_db()
        return "updated" if stored.changed and outcome == "unchanged" else outcome


class DifferenceSerializer(serializers.Serializer[Any]):
    text = serializers.CharField()
    loosens = serializers.BooleanField()


class ModelVersionSerializer(ScopedSerializer):
    semantic_model = Named(read_only=True)
    differences = DifferenceSerializer(
        source="pending_differences", many=True, read_only=True, help_text="Of a draft, from the approved version."
    )

    class Meta:
        model = ModelVersion
        fields = [
            *["id", "semantic_model", "number", "state", "authors", "created_at", "approved_by", "approved_at"],
            *["differences", "broken", "definition"],
        ]


class SemanticModels(RecordViewSet):
    queryset = SemanticModel.objects.select_related("connector", "owner")
    serializer_class = SemanticModelSerializer
    filterset_fields = ["name", "connector__name"]


class ModelVersions(ScopedViewSet):
    queryset = ModelVersion.objects.select_related("semantic_model__connector")
    serializer_class = ModelVersionSerializer
    filterset_fields = ["semantic_model__name", "number", "state"]


RESOURCES = {"semantic-models": SemanticModels, "semantic-model-versions": ModelVersions}
SECTIONS = [Section(80, "semantic_models", SemanticModelSerializer)]
