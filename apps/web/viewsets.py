"""The base classes of the REST resources. They restrict every queryset, so a resource cannot forget to."""

from typing import Any

from django.db.models import QuerySet
from rest_framework import mixins, status, viewsets
from rest_framework.pagination import CursorPagination
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.actor import Actor
from apps.core.errors import Denied
from apps.ledger import changes
from apps.web.serializers import ScopedSerializer


class Pages(CursorPagination):
    page_size = 100
    page_size_query_param = "limit"
    max_page_size = 1000

    def get_ordering(self, request: Request, queryset: QuerySet[Any], view: Any) -> tuple[str, ...]:
        return (*(queryset.query.order_by or queryset.model._meta.ordering), "pk")

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        link = {"type": ["string", "null"], "format": "uri"}  # the framework's own is in OpenAPI 3.0's terms
        return {"type": "object", "properties": {"next": link, "previous": link, "results": schema}}


class ScopedViewSet(viewsets.ReadOnlyModelViewSet[Any]):
    pagination_class = Pages

    @property
    def actor(self) -> Actor:
        assert isinstance(self.request.auth, Actor)
        return self.request.auth

    def get_queryset(self) -> QuerySet[Any]:
        rows: Any = super().get_queryset()
        return rows.none() if self._is_being_described else rows.visible_to(self.actor)

    def get_serializer_context(self) -> dict[str, Any]:
        return {} if self._is_being_described else ScopedSerializer.context_for(self.actor)

    def get_serializer(self, *args: Any, **kwargs: Any) -> Any:
        serializer: Any = super().get_serializer(*args, **kwargs)
        if args and args[0] is not None:
            serializer.context.update(self.details(list(args[0]) if kwargs.get("many") else [args[0]]))
        return serializer

    def details(self, rows: list[Any]) -> dict[str, Any]:
        """What the serializer needs to know of a whole page, found in one go."""
        return {}

    @property
    def _is_being_described(self) -> bool:
        return getattr(self, "swagger_fake_view", False)


class ArgumentsViewSet(ScopedViewSet):
    """For rows that more people may see than may read: their `private_fields` are null for the others."""

    def details(self, rows: list[Any]) -> dict[str, Any]:
        visible = self.get_queryset().filter(pk__in=[row.pk for row in rows])
        return {"readable": set(visible.filter(visible.model.readable(self.actor)).values_list("pk", flat=True))}


class RecordViewSet(mixins.CreateModelMixin, mixins.UpdateModelMixin, mixins.DestroyModelMixin, ScopedViewSet):
    http_method_names = ["get", "head", "post", "patch", "delete"]

    def create(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        if self.actor.is_agent:
            raise Denied("An agent may not change Cortex's configuration through this API.")
        return Response(self._store(self.get_serializer(data=request.data)), status.HTTP_201_CREATED)

    def update(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        return Response(self._store(self.get_serializer(self.get_object(), data=request.data, partial=True)))

    def perform_destroy(self, instance: Any) -> None:
        changes.delete(self.actor, instance)

    def _store(self, serializer: Any) -> Any:
        serializer.store()
        serializer.context.update(self.details([serializer.instance]))
        return serializer.data
