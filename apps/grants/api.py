from apps.grants.models import Grant
from apps.web.sections import Section
from apps.web.serializers import BOOKKEEPING, RecordSerializer, UpwardName
from apps.web.viewsets import RecordViewSet


class GrantSerializer(RecordSerializer):
    approval_policy = UpwardName(Grant._meta.get_field("approval_policy_id"), source="approval_policy_id")

    class Meta:
        model = Grant
        fields = [
            "name",
            "to",
            "connector",
            "allow",
            "deny",
            "scopes",
            "conditions",
            "acting_for",
            "sensitive_fields",
            "approval_policy",
            "approval_priority",
            "budget_calls",
            "budget_period",
            "expires_at",
            *BOOKKEEPING,
        ]


class Grants(RecordViewSet):
    queryset = Grant.objects.select_related("connector")
    serializer_class = GrantSerializer
    filterset_fields = ["name", "connector__name"]


RESOURCES = {"grants": Grants}
SECTIONS = [Section(60, "grants", GrantSerializer)]
