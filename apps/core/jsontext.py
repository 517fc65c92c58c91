"""JSON as it crosses Cortex's boundary: bounded, and exact for large numbers."""

import hashlib
import json
import re
from typing import Any

import pydantic_core

from apps.core.errors import Invalid, TooLarge
from apps.core.text import storable

MAX_BODY_BYTES = 1024 * 1024
MAX_DEPTH = 32
MAX_ANSWER_DEPTH = 100
_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"))
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")


def parse_request(body: bytes) -> Any:
    if len(body) > MAX_BODY_BYTES:
        raise too_large()
    try:
        value = pydantic_core.from_json(body, allow_inf_nan=False)
    except ValueError as error:
        raise Invalid(f"The body is not valid JSON: {error}.") from None
    _check_values(value, MAX_DEPTH)
    return value


def parse_answer(body: bytes) -> Any:
    """An outside system's JSON. Its effect has happened, so broken text in it is mended, not refused."""
    try:
        value = json.loads(body.decode(errors="replace"), parse_constant=lambda _: None)
    except (ValueError, RecursionError):
        raise Invalid("It is not valid JSON.") from None
    _check_values(value, MAX_ANSWER_DEPTH)
    return json.loads(storable(json.dumps(value, ensure_ascii=False))) if _SURROGATE.search(body) else value


def too_large() -> TooLarge:
    return TooLarge(f"The request is larger than the limit of {MAX_BODY_BYTES:,} bytes.")


def dumps(value: Any) -> str:
    return pydantic_core.to_json(value).decode()


def canonical(value: Any) -> bytes:
    """The same bytes for the same value, whatever the order of its keys."""
    return _CANONICAL.encode(value).encode()


def fingerprint(value: Any) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()


def _check_values(value: Any, limit: int, depth: int = 0) -> None:
    if isinstance(value, (dict, list)):
        if depth == limit:
            raise TooLarge(f"The JSON is nested deeper than the limit of {limit} levels.")
        for item in value.values() if isinstance(value, dict) else value:
            if type(item) is not str:
                _check_values(item, limit, depth + 1)
    elif isinstance(value, float) and value in (float("inf"), float("-inf")):
        raise Invalid("A number in the JSON is too large to represent.")
