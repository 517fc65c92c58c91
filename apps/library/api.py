from dataclasses import asdict
from typing import Any

import pydantic
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, status, viewsets
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.request import Request
from rest_framework.response import Response

from apps.connectors.models import Connector
from apps.core.actor import Actor, Capability
from apps.core.errors import CortexError, Denied, Invalid
from apps.core.registry import messages_by_field
from apps.library import contributing, libraries, originals
from apps.library.contributing import Stored
from apps.library.models import Original
from apps.library.tools import Note, Written
from apps.web.viewsets import Pages


class PeopleWrite(BasePermission):
    def has_permission(self, request: Any, view: Any) -> bool:
        needed = Capability.READ if request.method in SAFE_METHODS else Capability.WRITE
        if needed not in request.auth.scopes:
            raise Denied(f"The token lacks the {needed} scope.")
        if needed == Capability.WRITE and request.auth.is_agent:
            raise Denied("What an agent adds to a library waits for a person, so it must use the tool note_write.")
        return True


class LibrarySerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    description = serializers.CharField()


class FileSerializer(serializers.Serializer[Any]):
    path = serializers.CharField(source="external_id")
    source_id = serializers.UUIDField(source="pk")
    version_id = serializers.UUIDField(source="current_id")
    version = serializers.IntegerField(source="current.number")
    document_type = serializers.CharField()
    added_by = serializers.CharField(source="read_as")
    observed_at = serializers.DateTimeField()
    is_readable = serializers.BooleanField()


class UploadSerializer(serializers.Serializer[Any]):
    file = serializers.ListField(child=serializers.FileField(allow_empty_file=True), allow_empty=False)
    replace = serializers.BooleanField(default=False, help_text="Make a new version of a file that is there.")


class PreconditionSerializer(serializers.Serializer[Any]):
    version = serializers.IntegerField(min_value=1, default=None, help_text="Replace only this version.")


class Failure(pydantic.BaseModel):
    path: str
    code: str
    reason: str


class Uploaded(pydantic.BaseModel):
    stored: list[Written]
    failed: list[Failure]


class Libraries(viewsets.GenericViewSet[Any]):
    """Uploads and notes. A library itself is a connector of type `library`."""

    queryset = Original.objects.none()  # names its routes
    serializer_class = LibrarySerializer
    permission_classes = [PeopleWrite]
    pagination_class = Pages
    filter_backends = []
    lookup_field, lookup_value_regex = "name", "[^/]+"

    @property
    def actor(self) -> Actor:
        assert isinstance(self.request.auth, Actor)
        return self.request.auth

    def list(self, request: Request) -> Response:
        return self._page(Connector.objects.filter(pk__in=[library.pk for library in libraries.open_to(self.actor)]))

    @extend_schema(operation_id="libraries_files_list", responses=FileSerializer(many=True))
    @action(detail=True, serializer_class=FileSerializer, parser_classes=[MultiPartParser])
    def files(self, request: Request, name: str) -> Response:
        """The library's documents."""
        return self._page(libraries.documents(self.actor, libraries.named(self.actor, name)))

    @extend_schema(operation_id="libraries_files_upload", request=UploadSerializer, responses=Uploaded)
    @files.mapping.post
    def upload(self, request: Request, name: str) -> Response:
        """Upload files, of 50 MB in all. Each is stored or fails alone; if none is stored, the answer is a problem."""
        library, given = libraries.named(self.actor, name), UploadSerializer(data=request.data)
        given.is_valid(raise_exception=True)
        stored, errors = [], []
        for file in given.validated_data["file"]:
            try:
                may_replace = given.validated_data["replace"]
                stored.append(contributing.upload(self.actor, library, file.name, file.read(), may_replace=may_replace))
            except CortexError as error:
                errors.append((file.name, error))
        failed = [{"path": path, "code": error.code, "reason": error.detail} for path, error in errors]
        if not stored:
            path, first = errors[0]
            raise type(first)(f"{path}: {first.detail}", failed=failed)
        return Response({"stored": [asdict(one) for one in stored], "failed": failed})

    @extend_schema(responses={(200, "application/octet-stream"): OpenApiTypes.BINARY})
    @action(detail=True, url_path="files/(?P<path>.+)")
    def file(self, request: Request, name: str, path: str) -> Any:
        """Download the file as it was uploaded."""
        source = libraries.document(self.actor, libraries.named(self.actor, name), path)
        assert source.current_id is not None
        return originals.download(self.actor, source.current_id)

    @extend_schema(
        parameters=[PreconditionSerializer],
        request={"application/octet-stream": OpenApiTypes.BINARY},
        responses={200: Written, 201: Written},
    )
    @file.mapping.put
    def put_file(self, request: Request, name: str, path: str) -> Response:
        """Add or replace a file of up to 50 MB, which is the request's body."""
        library, given = libraries.named(self.actor, name), PreconditionSerializer(data=request.query_params)
        given.is_valid(raise_exception=True)
        if request.content_type.startswith("multipart/"):
            raise Invalid("Send the file itself as the body, or POST the form to the library's files/.")
        content = request._request.read()  # the framework sees no body in a chunked request
        return _answer(
            contributing.upload(self.actor, library, path, content, may_replace=True, **given.validated_data)
        )

    @extend_schema(responses={204: None})
    @file.mapping.delete
    def remove_file(self, request: Request, name: str, path: str) -> Response:
        """Remove a file or a note. Its citations say so."""
        contributing.remove(self.actor, libraries.named(self.actor, name), path)
        return Response(status=status.HTTP_204_NO_CONTENT)

    @extend_schema(request=Note, responses={200: Written, 201: Written})
    @action(detail=True, methods=["post"])
    def notes(self, request: Request, name: str) -> Response:
        """Write a note, or edit one."""
        library = libraries.named(self.actor, name)
        try:
            note = Note.model_validate(request.data)
        except pydantic.ValidationError as error:
            raise Invalid.from_fields(messages_by_field(error)) from None
        return _answer(contributing.write_note(self.actor, library, **note.model_dump()))

    def _page(self, rows: Any) -> Response:
        return self.get_paginated_response(self.serializer_class(self.paginate_queryset(rows), many=True).data)


def _answer(stored: Stored) -> Response:
    return Response(asdict(stored), status.HTTP_201_CREATED if stored.outcome == "added" else status.HTTP_200_OK)


RESOURCES = {"libraries": Libraries}
