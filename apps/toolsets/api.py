from rest_framework import serializers

from apps.toolsets.models import Toolset
from apps.web.sections import Section
from apps.web.serializers import BOOKKEEPING, RecordSerializer
from apps.web.viewsets import RecordViewSet


class ToolsetSerializer(RecordSerializer):
    url = serializers.CharField(read_only=True)

    class Meta:
        model = Toolset
        fields = ["name", "description", "tools", "url", *BOOKKEEPING]


class Toolsets(RecordViewSet):
    queryset = Toolset.objects.all()
    serializer_class = ToolsetSerializer
    filterset_fields = ["name"]


RESOURCES = {"toolsets": Toolsets}
SECTIONS = [Section(70, "toolsets", ToolsetSerializer)]
