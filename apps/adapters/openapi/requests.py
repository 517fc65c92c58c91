"""Makes a call's HTTP request. An argument only ever fills the place that the pinned route gives it."""

import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, urlencode

from yarl import URL

from apps.adapters.openapi.schemas import declared_properties
from apps.adapters.sending import Outgoing
from apps.connectors.kinds import Invocation
from apps.core import jsontext
from apps.core.errors import Invalid

ROUTE = "cortex/route"
FORM, TEXT = "application/x-www-form-urlencoded", "text/plain"
PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
# Many servers decode %2F before they choose a route, so escaping a slash would not keep it data.
NOT_IN_A_PATH = re.compile(r"^\.{0,2}$|[/\\]")
NOT_IN_A_HEADER = re.compile(r"[^ -~]")
# Frameworks take the request's method from this field. PHP reads a dot or a space in a name as an underscore.
METHOD_OVERRIDE = re.compile(r" *[_. ]method(\[|$)", re.IGNORECASE)
SEPARATORS = {"spaceDelimited": " ", "pipeDelimited": "|"}


def build(base_url: str, invocation: Invocation, own_headers: dict[str, str]) -> Outgoing:
    route, arguments = invocation.definition["annotations"][ROUTE], invocation.arguments
    in_path: dict[str, str] = {}
    query: list[tuple[str, str]] = []
    names = {parameter["name"] for parameter in route["parameters"].values()}
    headers = {"Accept": "application/json, */*;q=0.5"}
    for argument, parameter in route["parameters"].items():
        name, value = parameter["name"], arguments.get(argument)
        if parameter["in"] == "path":
            in_path[name] = quote(_checked(argument, value, parameter, NOT_IN_A_PATH), safe=",")
        elif value is not None and parameter["in"] == "header":
            headers[name] = _checked(argument, value, parameter, NOT_IN_A_HEADER)
        elif value is not None:
            pairs = list(_pairs(name, value, parameter))
            if {key for key, _ in pairs} & (names - {name}):  # or it could undo a grant's condition on that one
                raise Invalid.from_fields({argument: "It has a key that is another parameter's name."})
            _refuse_method_override(argument, (key for key, _ in pairs))
            if isinstance(value, dict) and _spreads(parameter):
                _refuse_undeclared(argument, value, invocation.definition["inputSchema"])
            query += pairs
    parts = PLACEHOLDER.split(route["path"])
    path = "".join(in_path[part] if odd % 2 else quote(part, safe="/:@,;=%$()'") for odd, part in enumerate(parts))
    url = base_url.rstrip("/") + path + (f"?{urlencode(query, quote_via=quote)}" if query else "")
    body = None
    if "body" in route and "body" in arguments:
        if isinstance(arguments["body"], dict):
            _refuse_method_override("body", arguments["body"])
        headers["Content-Type"], body = route["body"], _body(route["body"], arguments["body"]).encode()
    if invocation.effect_key:
        headers["Idempotency-Key"] = invocation.effect_key
    # The connector's own headers win, however they are spelled.
    own = {name.lower() for name in own_headers}
    headers = {name: value for name, value in headers.items() if name.lower() not in own} | own_headers
    return Outgoing(route["method"], URL(url, encoded=True), headers, body, bool(invocation.effect_key))


def _refuse_method_override(argument: str, keys: Iterable[str]) -> None:
    if any(map(METHOD_OVERRIDE.match, keys)):
        raise Invalid.from_fields({argument: "_method cannot be sent, since it would make this another request."})


def _refuse_undeclared(argument: str, value: dict[str, Any], schema: dict[str, Any]) -> None:
    if extra := sorted(value.keys() - declared_properties(schema, schema["properties"][argument])):
        raise Invalid.from_fields({argument: f"The API's document declares no key {extra[0][:100]!r} for it."})


def _spreads(parameter: dict[str, Any]) -> bool:
    """Whether each item of the value becomes a query parameter of its own."""
    style = parameter.get("style", "form")
    return style != "deepObject" and bool(parameter.get("explode", style == "form"))


def _checked(argument: str, value: Any, parameter: dict[str, Any], refused: re.Pattern[str]) -> str:
    text = _joined(value, parameter)
    if refused.search(text):
        raise Invalid.from_fields({argument: f"This value cannot be sent in a request's {parameter['in']}."})
    return text


def _joined(value: Any, parameter: dict[str, Any]) -> str:
    style = parameter.get("style", "")
    if style == "json":
        return jsontext.dumps(value)
    if isinstance(value, dict):
        link = "=" if parameter.get("explode") else ","
        value = [f"{key}{link}{_text(item)}" for key, item in value.items()]
    return SEPARATORS.get(style, ",").join(map(_text, value)) if isinstance(value, list) else _text(value)


def _pairs(name: str, value: Any, parameter: dict[str, Any]) -> Iterator[tuple[str, str]]:
    style = parameter.get("style", "form")
    explodes = parameter.get("explode", style == "form")
    if isinstance(value, dict) and style == "deepObject":
        yield from ((f"{name}[{key}]", _text(item)) for key, item in value.items())
    elif isinstance(value, dict) and explodes:
        yield from ((key, _text(item)) for key, item in value.items())
    elif isinstance(value, list) and explodes:
        yield from ((name, _text(item)) for item in value)
    else:
        yield name, _joined(value, parameter)


def _body(media_type: str, value: Any) -> str:
    if media_type == TEXT:
        return _text(value)
    if media_type != FORM:
        return jsontext.dumps(value)
    if not isinstance(value, dict):
        raise Invalid.from_fields({"body": "A form is an object."})
    fields = [(key, item if isinstance(item, list) else [item]) for key, item in value.items()]
    return urlencode([(key, _text(item)) for key, items in fields for item in items])


def _text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else jsontext.dumps(value)
