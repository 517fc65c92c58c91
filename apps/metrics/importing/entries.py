"""A mapping in someone's file, whose values may be of any shape."""

import re
from collections.abc import Iterable
from typing import Any

from apps.core.errors import Invalid
from apps.metrics.semantic.format import listed

TWICE = "\x00twice"
"""The key under which a mapping names a key that it has twice, with different values."""

_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def snake_case(word: str) -> str:
    return _HUMP.sub("_", word).lower()


class Entry:
    """Each accessor raises `Invalid` for a value of the wrong shape. A bare word is an entry with only a name."""

    def __init__(self, value: Any) -> None:
        value = {} if value is None else {"name": value} if isinstance(value, str) else value
        if not isinstance(value, dict):
            raise Invalid("It should be a mapping of keys to values.")
        if TWICE in value:
            raise Invalid(f"It has `{value[TWICE]}` twice, with different values.")
        self.values: dict[str, Any] = {snake_case(key): held for key, held in value.items() if held is not None}

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def __bool__(self) -> bool:
        return bool(self.values)

    def get(self, *keys: str) -> Any:
        """The value of the first of these keys that it has."""
        return next((self.values[key] for key in map(snake_case, keys) if key in self.values), None)

    def text(self, *keys: str) -> str:
        value = self.get(*keys)
        if isinstance(value, dict | list):
            raise Invalid(f"Its `{keys[0]}` should be text. Put quotes around a value that starts with a brace.")
        return "" if value is None else str(value).strip()

    def required(self, *keys: str) -> str:
        if text := self.text(*keys):
            return text
        raise Invalid(f"It has no `{keys[0]}`.")

    def flag(self, *keys: str, default: bool = False) -> bool:
        text = self.text(*keys).lower()
        if text and text not in _FLAGS:
            raise Invalid(f"Its `{keys[0]}` is neither true nor false, and templates are never run.")
        return _FLAGS.get(text, default)

    def entry(self, *keys: str) -> "Entry":
        return Entry(self.get(*keys))

    def several(self, *keys: str) -> list[Any]:
        found: list[Any] = listed(self.get(*keys))
        return found

    def entries(self, *keys: str) -> "list[Entry]":
        return [Entry(value) for value in self.several(*keys)]

    def members(self, key: str) -> list[Any]:
        """Named things, written as a list or as a mapping by name. They are unchecked, so each can fail alone."""
        value = self.get(key)
        if isinstance(value, dict) and all(isinstance(held, dict) for held in value.values()):
            return [{"name": name, **held} for name, held in value.items()]
        return self.several(key)

    def allow_only(self, keys: Iterable[str]) -> None:
        """A key that is not understood might change the numbers, or who may see them."""
        if strangers := sorted(self.values.keys() - set(keys)):
            raise Invalid(f"Cortex has nothing that means `{strangers[0]}` here.")


def name_of(value: Any) -> str:
    name = value.get("name") if isinstance(value, dict) else value
    return name.strip() if isinstance(name, str) and name.strip() else "(unnamed)"
