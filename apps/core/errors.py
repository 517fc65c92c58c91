"""The refusals and failures that callers see. Each `code` is part of the public interface."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self


class CortexError(Exception):
    code: ClassVar[str]
    status: ClassVar[int]
    concerns_one_call = False
    """It says nothing of the health of the system that was called."""

    def __init__(self, detail: str, **extra: Any) -> None:
        super().__init__(detail)
        self.detail = detail
        self.extra = extra

    def of_one_call(self) -> Self:
        self.concerns_one_call = True
        return self

    def as_problem(self) -> dict[str, Any]:
        """The RFC 9457 form."""
        title = self.code.replace("_", " ").capitalize()
        return {"title": title, "status": self.status, "code": self.code, "detail": self.detail, **self.extra}


class Unauthenticated(CortexError):
    code, status = "unauthenticated", 401


class Denied(CortexError):
    code, status = "denied", 403


class NotFound(CortexError):
    code, status = "not_found", 404


class Invalid(CortexError):
    code, status = "invalid", 400

    @classmethod
    def from_fields(cls, errors: Any) -> "Invalid":
        """From messages nested by field, as Django and its REST framework give them."""
        found = [{"field": field, "message": message} for field, message in _flatten(errors, ())]
        detail = " ".join(f"{e['field']}: {e['message']}" if e["field"] else e["message"] for e in found)
        return cls(detail, errors=found)


class Conflict(CortexError):
    code, status = "conflict", 409


class StaleEvidence(CortexError):
    code, status = "stale_evidence", 409


class TooLarge(CortexError):
    code, status = "too_large", 413


class RateLimited(CortexError):
    code, status = "rate_limited", 429


class UpstreamAuth(CortexError):
    code, status = "upstream_auth", 502


class UpstreamDown(CortexError):
    code, status = "upstream_down", 502


class Timeout(CortexError):
    code, status = "timeout", 504


class OutcomeUnknown(CortexError):
    code, status = "outcome_unknown", 502


def from_problem(problem: Mapping[str, Any]) -> CortexError:
    """The reverse of `as_problem`."""
    kind = next(kind for kind in CortexError.__subclasses__() if kind.code == problem["code"])
    return kind(**{key: value for key, value in problem.items() if key not in {"title", "status", "code"}})


def _flatten(errors: Any, path: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    if isinstance(errors, Mapping):
        for field, nested in errors.items():
            whole_record = field in {"__all__", "non_field_errors", ""}
            yield from _flatten(nested, path if whole_record else (*path, str(field)))
    elif isinstance(errors, list):
        for nested in errors:
            yield from _flatten(nested, path)
    else:
        yield ".".join(path), str(errors)
