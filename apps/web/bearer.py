"""How the REST framework reads a request: its token, the token's scopes, and its body."""

from typing import IO, Any

from rest_framework.authentication import BaseAuthentication
from rest_framework.parsers import BaseParser
from rest_framework.permissions import SAFE_METHODS, BasePermission

from apps.core import jsontext
from apps.core.actor import Actor, Capability, Surface
from apps.core.errors import Denied
from apps.identity import tokens


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Any) -> tuple[None, Actor]:
        return None, tokens.authenticate(request.headers.get("Authorization", ""), Surface.REST)


class TokenAllowsMethod(BasePermission):
    def has_permission(self, request: Any, view: Any) -> bool:
        needed = Capability.READ if request.method in SAFE_METHODS else Capability.ADMIN
        if needed not in request.auth.scopes:
            raise Denied(f"The token lacks the {needed} scope.")
        return True


class BoundedJSONParser(BaseParser):
    media_type = "application/json"

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        return jsontext.parse_request(stream.read(jsontext.MAX_BODY_BYTES + 1))
