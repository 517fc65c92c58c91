"""How a credential is recognised: by the name of its field, or by its shape."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ahocorasick_rs import BytesAhoCorasick

from apps.core import jsontext

MASK = "[redacted]"
SHORTEST_PIN = 1000

_SECRET_NAME = re.compile(
    r"(password|passwd|passphrase|secret|(api|private|secret|secretaccess)key"
    r"|(access|refresh|auth|api|session|bearer|^id)token)$"
)
# These also name ordinary things, such as a word of a text or a card payment's status.
_DOUBTFUL_NAME = re.compile(r"(authorization|cookie|^token)$")
_OPAQUE = re.compile(r"(?=.{8})(?:.*[0-9=]|\S{20}|(?i:basic|bearer|token) )")
_KEY = re.compile(r"(?=.*[0-9])[\w-]{16,}")

_SHAPE = re.compile(
    r"""
      \b(?: ctx_[\w-]{40,}                                 # Cortex
          | (?:gh[pousr]_|github_pat_|glpat-)[\w-]{20,}    # GitHub, GitLab
          | xox[abeprs]-[\w-]{10,}                         # Slack
          | [sr]k[-_](?:live_|test_|ant-|proj-)[\w-]{16,}  # Stripe and model providers
          | sk-[A-Za-z0-9]{32,}
          | (?<![+/])(?:AKIA|ASIA)[0-9A-Z]{16}\b           # AWS; after + or /, it is a chance run of base64
          | (?<![+/])AIza[\w-]{35}                         # Google
          | (?<!-)eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*        # JSON web tokens
      )
    | (?<=\bBearer\ )(?![a-z-]++(?![\w~+/=]))[\w.~+/=-]{16,}
    | -----BEGIN[A-Z ]{1,20}PRIVATE\ KEY-----[\s\S]*?(?:-----END[A-Z ]{1,20}PRIVATE\ KEY-----|\Z)
    | \A[A-Za-z0-9+/=\s]*+-----END[A-Z ]{1,20}PRIVATE\ KEY-----  # a text that begins inside a key
    """,
    re.VERBOSE | re.ASCII,
)
_URL_PASSWORD = re.compile(r'://[^\s/:@"]*+:([^\s/@"]++)@')
_VARIABLE = re.compile(
    r"""^(?:export )?[A-Z0-9_]{0,64}(?:PASSWORD|SECRET|(?:API|SECRET|ACCESS)_KEY|TOKEN)=["']?"""
    r"""(?![$<{])([^\s"'(\[]{4,}+)(?![(\[])""",
    re.MULTILINE,
)
_QUERY_PARAMETER = re.compile(r"""[?&]([\w.-]{1,64}+)=(?![$<{\[])([^\s&#"'<>)\\]++)""")
_JSON_MEMBER = re.compile(r'"([\w-]{1,64}+)"\s{0,8}+:\s{0,8}+"((?:[^"\\]|\\.)*+)"')
# Whatever the patterns above find contains one of these, and looking for them is many times quicker.
_HINTS = (
    *("passw", "passphrase", "secret", "key", "token", "authorization", "cookie", "bearer ", "://"),
    *("ctx_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "xox", "akia", "asia", "aiza", "eyj"),
    *("sk-", "sk_", "rk-", "rk_"),
)
_HINT = BytesAhoCorasick([hint.encode() for hint in _HINTS])


def may_be_in(value: Any) -> bool:
    text = (value if isinstance(value, str) else jsontext.dumps(value)).lower()
    return bool(_HINT.find_matches_as_indexes(text.encode(errors="ignore")))


def mask_text(text: str) -> str:
    parts: list[str] = []
    done = 0
    for begins, ends in sorted(_spans(text)):
        if begins >= done:
            parts += [text[done:begins], MASK]
        done = max(done, ends)
    return "".join([*parts, text[done:]])


def _spans(text: str) -> Iterator[tuple[int, int]]:
    yield from (found.span() for found in _SHAPE.finditer(text))
    yield from (found.span(1) for pattern in (_URL_PASSWORD, _VARIABLE) for found in pattern.finditer(text))
    yield from (found.span(2) for found in _JSON_MEMBER.finditer(text) if holds_secret(found[1], found[2]))
    yield from (found.span(2) for found in _QUERY_PARAMETER.finditer(text) if _is_secret_parameter(found[1], found[2]))


def _is_secret_parameter(name: str, value: str) -> bool:
    """A short `key` is more likely a record's, such as a ticket's."""
    return holds_secret(name, value) or (name.lower() == "key" and bool(_KEY.fullmatch(value)))


def holds_secret(name: str, value: Any) -> bool:
    name = plain(name[-64:])
    if _SECRET_NAME.search(name):
        return value >= SHORTEST_PIN if isinstance(value, int | float) else bool(value)
    texts = value if isinstance(value, list) else [value]
    return bool(_DOUBTFUL_NAME.search(name)) and any(isinstance(text, str) and _OPAQUE.match(text) for text in texts)


def may_name_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(plain(name[-64:])))


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """The same for `date_of_birth`, `dateOfBirth` and `Date of birth`."""
    return re.sub(r"[^\w*]|_", "", name.casefold())
