"""Finds credentials that are written out in a connector's settings."""

import os
import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any
from urllib.parse import unquote, unquote_plus

from apps.ledger import secret_signs

Replace = Callable[[str, str], str | None]
"""Given a name and its value, what to write in place of the value, if anything."""

_REFERENCE = re.compile(r"(?:(?i:bearer|basic|token) )?(?:\$\{[^{}]*\}|(?<!\w)\$[A-Z_]+\b)")
_SWITCH = re.compile(r"true|false|yes|no|on|off|none|[01]|", re.IGNORECASE)
_NAMED = re.compile(r"(-{0,2}[A-Za-z][\w.-]*+)(?:=|:(?!//) *)(.+)", re.DOTALL)
_OPTION = re.compile(r"(?!--(?:no|without|disable|skip)-)-[\w-]+")
_IMAGE_DIGEST = re.compile(r"@sha256:[0-9a-f]{64}$")
_PARAMETER = re.compile(r"(?<![^&])([^&=]++)=([^&#]+)")
_ORIGIN = re.compile(r"^[a-z][\w+.:-]*://[^/?@]*+(?!@)")
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_CREDENTIAL_WORDS = {"key", "token", "secret", "pass", "pwd", "pw", "pat", "auth", "authorization", "cookie", "sig"}
_CREDENTIAL_WORDS |= {"signature", "credential", "credentials", "creds", "pin"}
_LONG_RUN = re.compile(r"[A-Za-z0-9]{8,}")
_WORDS = re.compile(r"[A-Za-z][a-z]{1,19}(?:[A-Z][a-z]{2,19}){0,5}\d{0,4}|[A-Z]{1,20}\d{0,4}|\d{1,10}")
_PASSWORD = re.compile(r"://[^\s/:@]*+:([^\s/@]++)@|(?i:password|pwd) ?= ?([^\s;&]+)")


def is_credential(name: str, value: str) -> bool:
    """Sure enough to refuse it as a setting."""
    value = _REFERENCE.sub("", value)
    if _SWITCH.fullmatch(value) or _is_path(value):
        return False
    if secret_signs.holds_secret(name, value) or secret_signs.mask_text(value) != value or _PASSWORD.search(value):
        return True
    return _suggests_credential(name) and _is_opaque(value)


def may_be_credential(name: str, value: str) -> bool:
    """Errs toward yes, but not for words, paths and plain URLs: masking those would spoil results."""
    bare = _REFERENCE.sub("", value)
    if _SWITCH.fullmatch(bare) or _is_path(bare):
        return False
    is_opaque = not bare.startswith("/") and _is_opaque(bare)
    return is_credential(name, value) or _suggests_credential(name) or is_opaque


def opaque_parts(secret: str) -> list[str]:
    """The password within a connection string, unless it is a word that results may hold anyway."""
    passwords = [found[1] or found[2] for found in _PASSWORD.finditer(secret)]
    return [spelt for password in passwords if _is_opaque(password) for spelt in (password, unquote(password))]


def rewrite_command(command: list[str], replace: Replace) -> list[str]:
    """Offers each value: after its `--option`, in `name=value` or `Name: value`, or alone."""
    rewritten = command[:1]
    for previous, argument in pairwise(command):
        option = previous if _OPTION.fullmatch(previous) and not argument.startswith("-") else ""
        named = None if _suggests_credential(option) else _NAMED.fullmatch(argument)
        if named:
            rewritten.append(argument[: named.start(2)] + (replace(named[1], named[2]) or named[2]))
        else:
            is_option = re.fullmatch(r"--?[A-Za-z][a-z0-9-]*", argument)
            rewritten.append(argument if is_option else replace(option, argument) or argument)
    return rewritten


def rewrite_url(url: str, replace: Replace) -> str:
    """Offers each part of the path, and each value of the query."""
    address, mark, query = url.partition("?")
    parts = address.split("/")
    path = [replace("", unquote(part)) or part for part in parts[3:]]
    query = _PARAMETER.sub(lambda found: f"{found[1]}={replace(found[1], unquote_plus(found[2])) or found[2]}", query)
    return "/".join([*parts[:3], *path]) + mark + query


def find(**settings: Any) -> list[str]:
    """Which of these URLs, commands and mappings hold a credential."""
    return [place for name, given in settings.items() if given for place in _places(name, given)]


def _places(setting: str, given: Any) -> Iterator[str]:
    def mask(name: str, value: str) -> str | None:
        return secret_signs.MASK if is_credential(name, value) else None

    if isinstance(given, dict):
        yield from (f"{setting}.{key}" for key, value in given.items() if isinstance(value, str) and mask(key, value))
    elif isinstance(given, list):
        yield from (f"{setting}.{n}" for n, part in enumerate(rewrite_command(given, mask)) if part != given[n])
    elif rewrite_url(str(given), mask) != str(given):
        yield setting


def _suggests_credential(name: str) -> bool:
    words = _NAME_WORD.findall(name)
    return secret_signs.may_name_secret(name) or (bool(words) and words[-1].lower() in _CREDENTIAL_WORDS)


def _is_opaque(value: str) -> bool:
    return not all(map(_WORDS.fullmatch, _LONG_RUN.findall(_ORIGIN.sub("", _IMAGE_DIGEST.sub("", value)))))


def _is_path(value: str) -> bool:
    """A key in base64 can start with a slash too."""
    return value.startswith(("~/", "./", "../")) or (value.startswith("/") and os.path.exists(value))  # noqa: PTH110 - it never raises
