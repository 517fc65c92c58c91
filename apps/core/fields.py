"""Model fields that several apps share."""

from typing import Any

import pydantic_core
from django.contrib.postgres.fields import ArrayField
from django.core.validators import RegexValidator
from django.db import models

from apps.core import jsontext

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.@+-]*\Z"
validate_name = RegexValidator(
    NAME_PATTERN, "Use letters, digits and the signs _ - . @ +, and start with a letter or digit."
)


def name_field(**options: Any) -> "models.CharField[str, str]":
    return models.CharField(max_length=100, validators=[validate_name], **options)


class ExactJSONField(models.Field[Any, Any]):
    """JSON stored as text, because `jsonb` reorders keys, rewrites numbers and refuses NUL."""

    def get_internal_type(self) -> str:
        return "TextField"

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else jsontext.dumps(value)

    def from_db_value(self, value: str | None, *_: Any) -> Any:
        return None if value is None else pydantic_core.from_json(value)


class TextListField(ArrayField[list[str], list[str]]):
    def __init__(self, base_field: Any = None, **options: Any) -> None:
        super().__init__(base_field or models.TextField(), **{"default": list, "blank": True, **options})


class AudienceListField(TextListField):
    """Audience keys. People write and read them by name; see `apps.identity.audiences`."""


class AudienceField(models.CharField[str, str]):
    """One audience key."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"max_length": 100, **options})
