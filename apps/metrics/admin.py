from django.contrib import admin

from apps.metrics.models import SemanticModel
from apps.web import navigation
from apps.web.model_admin import RecordAdmin, link_column


@admin.register(SemanticModel)
class SemanticModelAdmin(RecordAdmin):
    list_display = ["name", link_column("connector"), link_column("owner"), "approved_number"]
    list_filter = [("owner", admin.RelatedOnlyFieldListFilter)]
    list_select_related = ["connector", "owner"]
    search_fields = ["name", "description", "connector__name"]
    fields = ["name", "connector", "description", "owner"]


navigation.add("Data", 30, "Semantic models", "schema", "admin:metrics_semanticmodel_changelist")
