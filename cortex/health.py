"""What a supervisor or load balancer asks."""

from django.contrib.auth.decorators import login_not_required
from django.db import Error
from django.http import HttpRequest, JsonResponse

from apps.core import heartbeats, sql


@login_not_required
def alive(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"alive": True})


@login_not_required
def ready(request: HttpRequest) -> JsonResponse:
    missing = heartbeats.missing()
    try:
        sql.query("SELECT 1")
    except Error:
        missing.append("postgres")
    return JsonResponse({"ready": not missing, "missing": missing}, status=503 if missing else 200)
