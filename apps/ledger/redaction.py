"""Masks credentials and sensitive fields in JSON values, in JSON text within them, and in prose."""

import fnmatch
import json
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from apps.core.text import storable
from apps.ledger import secret_signs
from apps.ledger.echoes import Echoes
from apps.ledger.secret_signs import MASK

__all__ = ["MASK", "Mask", "Masked", "redact", "redact_payload"]

LONGEST_NAME = 200

_BINARY = re.compile(r"(?:data:[\w/+.-]{1,100};base64,)?[A-Za-z0-9+/]{256,}+={0,2}")
_OPENS_JSON = re.compile(r"\s*+[{\[]")
_LABEL = re.compile(r"""(?<![\w-])((?:[\w-]{1,64}+ ){0,3}[\w-]{1,64}+)[\\"'*`]{0,4}+[ \t]{0,8}+[:=]\*{0,2}+\s{0,8}+""")
_LABELLED = re.compile(r""""(?:[^"\\\n]|\\.)*+"|[^\n]*+""")


class Masked(dict[str, Any]):
    """Has been through a `Mask`, so the ledger need not read it again."""


def redact(value: Any) -> Any:
    return Mask().fields(value)


def redact_payload(payload: dict[str, Any]) -> dict[str, Any]:
    return payload | redact({key: value for key, value in payload.items() if not isinstance(value, Masked)})


class Mask:
    """For one call. `fields` masks values where they are named, and `echoes` wherever else those turn up."""

    def __init__(self, sensitive_fields: frozenset[str] = frozenset()) -> None:
        self._sensitive = _compile(sensitive_fields) if sensitive_fields else None
        self._hidden: list[Any] = []
        self._echoes = Echoes()

    def may_change(self, value: Any) -> bool:
        return bool(self._sensitive or self._hidden or self._echoes) or secret_signs.may_be_in(value)

    def fields(self, value: Any) -> Any:
        return _rewrite(value, self._mask_text, self._hides) if self.may_change(value) else value

    def echoes(self, value: Any) -> Any:
        while self._hidden:
            self._echoes.add(self._hidden.pop())
        return _rewrite(value, self._echoes.mask, lambda name, item: False) if self._echoes else value

    def _hides(self, name: str, value: Any) -> bool:
        if hides := (value is not None and self._is_sensitive(name)) or secret_signs.holds_secret(name, value):
            self._hidden.append(value)
        return hides

    def _is_sensitive(self, name: str) -> bool:
        return bool(self._sensitive and self._sensitive.match(secret_signs.plain(name[:LONGEST_NAME])))

    def _mask_text(self, text: str) -> str:
        if self._sensitive:
            text = self._mask_labelled(text)
        return secret_signs.mask_text(text) if secret_signs.may_be_in(text) else text

    def _mask_labelled(self, text: str) -> str:
        """As in `Email: a@b.example`, or in JSON that is cut short or set in prose."""
        parts, done, position = [], 0, 0
        while label := _LABEL.search(text, position):
            position, words = label.end(), label[1].split(" ")
            if any(self._is_sensitive("".join(words[skipped:])) for skipped in range(len(words))):
                value, end = _value_at(text, position)
                self._hidden.append(value)
                parts += [text[done:position], f'"{MASK}"' if text.startswith('"', position) else MASK]
                done = position = end
        return "".join([*parts, text[done:]])


def _rewrite(value: Any, on_text: Callable[[str], str], hides: Callable[[str, Any], bool]) -> Any:
    if isinstance(value, str):
        return value if _BINARY.fullmatch(value) else _rewrite_text(value, on_text, hides)
    if isinstance(value, list | tuple):
        return [_rewrite(item, on_text, hides) for item in value]
    if not isinstance(value, dict):
        return value
    rewritten = {}
    for place, (key, item) in enumerate(value.items()):
        shown = on_text(key) if isinstance(key, str) and not key.isalpha() else key
        shown = f"{shown} {place}" if shown != key and shown in rewritten else shown
        rewritten[shown] = MASK if hides(str(key), item) else _rewrite(item, on_text, hides)
    return rewritten


def _rewrite_text(text: str, on_text: Callable[[str], str], hides: Callable[[str, Any], bool]) -> str:
    """JSON text stays JSON, and stays as it was written unless something in it is masked."""
    if not _OPENS_JSON.match(text):
        return on_text(text)
    try:
        parsed = json.loads(text, object_pairs_hook=_without_twins)
    except (ValueError, RecursionError):
        return on_text(text)
    try:
        rewritten = _rewrite(parsed, on_text, hides)
        indent = 2 if "\n" in text.strip() else None
        return text if rewritten == parsed else storable(json.dumps(rewritten, ensure_ascii=False, indent=indent))
    except RecursionError:
        return MASK


def _without_twins(members: list[tuple[str, Any]]) -> dict[str, Any]:
    """Of two members with one name, parsing would drop the first unread."""
    if len(unique := dict(members)) < len(members):
        raise ValueError
    return unique


def _value_at(text: str, position: int) -> tuple[Any, int]:
    if text.startswith(MASK, position):
        return None, position + len(MASK)
    if text.startswith(("{", "["), position):
        try:
            return json.JSONDecoder().raw_decode(text, position)
        except (ValueError, RecursionError):
            return None, len(text)  # where it ends cannot be told
    found = _LABELLED.match(text, position)
    assert found
    return found[0], found.end()


@lru_cache(maxsize=256)
def _compile(fields: frozenset[str]) -> re.Pattern[str]:
    return re.compile("|".join(fnmatch.translate(secret_signs.plain(name)) for name in fields))
