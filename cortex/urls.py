from django.contrib import admin
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.models import Group
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, include, path, re_path
from django.views.decorators.csrf import csrf_exempt
from rest_framework.routers import SimpleRouter

from apps.core.discovery import modules_named
from apps.core.errors import NotFound
from apps.web import openapi, tool_api
from apps.web.problems import problem_response
from apps.workflows.definitions import schema as workflow_schema
from cortex import health

admin.autodiscover()
admin.site.unregister(Group)

resources = SimpleRouter()
for api in modules_named("api"):
    for prefix, viewset in api.RESOURCES.items():
        resources.register(prefix, viewset, getattr(viewset, "basename", None))

routes, _, tool_namespace = tool_api.api.urls
tool_patterns = [route for route in routes if isinstance(route, URLPattern) and route.name != "api-root"]
for pattern in tool_patterns:
    login_not_required(pattern.callback)  # they take a token instead


@login_not_required
@csrf_exempt
def unknown_resource(request: HttpRequest) -> HttpResponse:
    return problem_response(NotFound("There is no such resource. Their addresses end with /; see openapi.json."))


urlpatterns = [
    path("healthz", health.alive),
    path("readyz", health.ready),
    path("api/v1/openapi.json", openapi.document),
    path("api/v1/workflow.schema.json", workflow_schema.document),
    path("api/v1/tools/", include((tool_patterns, tool_namespace))),
    path("api/v1/", include(resources.urls)),
    re_path("^api/", unknown_resource),
    path("admin/", admin.site.urls),
    *[path("", include(views)) for views in modules_named("views")],
]
