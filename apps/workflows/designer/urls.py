from django.urls import path

from apps.web import navigation
from apps.workflows.designer import canvas, library, overview, results, reviewing

urlpatterns = [
    path("workflows/", library.library, name="workflows"),
    path("workflows/new/", library.make, name="new_workflow"),
    path("workflows/<uuid:pk>/", overview.overview, name="workflow"),
    path("workflows/<uuid:pk>/switch/", overview.switch, name="switch_workflow"),
    path("workflows/<uuid:pk>/import/", library.make, name="import_workflow"),
    path("workflows/<uuid:pk>/design/", canvas.design, name="workflow_designer"),
    path("workflows/<uuid:pk>/draft/", reviewing.draft_page, name="workflow_draft"),
    path("workflows/versions/<uuid:pk>/", reviewing.version_page, name="workflow_version"),
    path("workflows/versions/<uuid:pk>/tests/", results.refresh, name="workflow_test_results"),
    path("workflows/versions/<uuid:pk>/export/", overview.export, name="export_workflow_version"),
]

navigation.add("Automation", 10, "Workflows", "account_tree", "workflows")
