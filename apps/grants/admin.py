from django.contrib import admin

from apps.grants.models import Grant
from apps.web import navigation
from apps.web.model_admin import RecordAdmin, link_column


@admin.register(Grant)
class GrantAdmin(RecordAdmin):
    list_display = ["name", "to", link_column("connector"), "allow", "deny", "conditions", "scopes", "expires_at"]
    list_filter = [("connector", admin.RelatedOnlyFieldListFilter), "expires_at"]
    list_select_related = ["connector"]
    search_fields = ["name", "connector__name"]
    fieldsets = [
        (None, {"fields": ["name", "to", "connector"]}),
        ("Which calls", {"fields": ["allow", "deny", "scopes", "conditions", "acting_for", "expires_at"]}),
        (
            "Limits",
            {
                "fields": [
                    "sensitive_fields",
                    ("approval_policy_id", "approval_priority"),
                    ("budget_calls", "budget_period"),
                ]
            },
        ),
    ]
    change_form_after_template = "access/preview.html"
    delete_confirmation_template = "access/delete_grant.html"
    next_step = "Without a grant, no agent can call anything. Add one to say who may use which tools."


navigation.add("Access", 30, "Grants", "key", "admin:grants_grant_changelist")
