"""Masks credentials, recognised by the name of their field or by their shape."""

import re
from typing import Any

MASK = "[redacted]"

_SECRET_NAME = re.compile(
    r"(password|passwd|passphrase|secret|api_?key|private_?key|secret_?(access_?)?key|authorization|cookie"
    r"|(^|access_?|refresh_?|auth_?|api_?|session_?|bearer_?)token)$"
)
_SECRET_SHAPE = re.compile(
    r"""
      \bctx_[\w-]{40,}                                   # Cortex
    | \b(?:gh[pousr]_|github_pat_|glpat-)[\w-]{20,}      # GitHub, GitLab
    | \bxox[abeprs]-[\w-]{10,}                           # Slack
    | \b[sr]k[-_](?:live_|test_|ant-|proj-)[\w-]{16,}    # Stripe and model providers
    | \bsk-[A-Za-z0-9]{32,}
    | \b(?:AKIA|ASIA)[0-9A-Z]{16}\b                      # AWS
    | \bAIza[\w-]{35}                                    # Google
    | (?<![\w-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*        # JSON web tokens
    | (?<=\bBearer\ )[\w.~+/=-]{16,}
    | -----BEGIN[A-Z ]{1,20}PRIVATE\ KEY-----[\s\S]*?(?:-----END[A-Z ]{1,20}PRIVATE\ KEY-----|\Z)
    """,
    re.VERBOSE,
)
_URL_PASSWORD = re.compile(r"(://[^\s/:@]*+:)[^\s/@]++(?=@)")
# Tools repeat their structured result as JSON text.
_JSON_MEMBER = re.compile(r'("([\w-]{1,64}+)"\s{0,8}+:\s{0,8}+)"((?:[^"\\]|\\.)*+)"')


def redact(value: Any) -> Any:
    if isinstance(value, str):
        text = _URL_PASSWORD.sub(rf"\1{MASK}", _SECRET_SHAPE.sub(MASK, value))
        return _JSON_MEMBER.sub(_mask_member, text)
    if isinstance(value, dict):
        return {key: MASK if _holds_secret(key, item) else redact(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact(item) for item in value]
    return value


def _mask_member(member: re.Match[str]) -> str:
    return f'{member[1]}"{MASK}"' if _holds_secret(member[2], member[3]) else member[0]


def _holds_secret(name: str, value: Any) -> bool:
    return bool(value and _SECRET_NAME.search(name.lower().replace("-", "_")))
