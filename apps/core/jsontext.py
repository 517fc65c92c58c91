"""JSON as it crosses Cortex's boundary: bounded, and exact for large numbers."""

import hashlib
import json
from typing import Any

import pydantic_core

from apps.core.errors import Invalid, TooLarge

MAX_BODY_BYTES = 1024 * 1024
MAX_DEPTH = 32


def parse_request(body: bytes) -> Any:
    check_body_size(len(body))
    try:
        value = pydantic_core.from_json(body, allow_inf_nan=False)
    except ValueError as error:
        raise Invalid(f"The body is not valid JSON: {error}.") from None
    _check_values(value, MAX_DEPTH)
    return value


def check_body_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise TooLarge(f"The request is larger than the limit of {MAX_BODY_BYTES:,} bytes.")


def dumps(value: Any) -> str:
    return pydantic_core.to_json(value).decode()


def canonical(value: Any) -> bytes:
    """The same bytes for the same value, whatever the order of its keys."""
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def fingerprint(value: Any) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()


def _check_values(value: Any, depth_left: int) -> None:
    if isinstance(value, dict | list):
        if depth_left == 0:
            raise TooLarge(f"The JSON is nested deeper than the limit of {MAX_DEPTH} levels.")
        for item in value.values() if isinstance(value, dict) else value:
            _check_values(item, depth_left - 1)
    elif isinstance(value, float) and value in (float("inf"), float("-inf")):
        raise Invalid("A number in the JSON is too large to represent.")
