from apps.grants.models import Grant
from apps.web.sections import Section
from apps.web.serializers import BOOKKEEPING, RecordSerializer
from apps.web.viewsets import RecordViewSet


class GrantSerializer(RecordSerializer):
    class Meta:
        model = Grant
        fields = ["name", "to", "connector", "allow", "deny", "scopes", "expires_at", *BOOKKEEPING]


class Grants(RecordViewSet):
    queryset = Grant.objects.select_related("connector")
    serializer_class = GrantSerializer
    filterset_fields = ["name", "connector__name"]


RESOURCES = {"grants": Grants}
SECTIONS = [Section(60, "grants", GrantSerializer)]
