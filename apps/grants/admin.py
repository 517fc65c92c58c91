from django.contrib import admin

from apps.grants.models import Grant
from apps.web import navigation
from apps.web.model_admin import RecordAdmin, link_column


@admin.register(Grant)
class GrantAdmin(RecordAdmin):
    list_display = ["name", "to", link_column("connector"), "allow", "deny", "scopes", "expires_at"]
    list_filter = [("connector", admin.RelatedOnlyFieldListFilter), "expires_at"]
    list_select_related = ["connector"]
    search_fields = ["name", "connector__name"]
    exclude = ["version"]
    next_step = "Without a grant, no agent can call anything. Add one to say who may use which tools."


navigation.add("Access", 30, "Grants", "key", "admin:grants_grant_changelist")
