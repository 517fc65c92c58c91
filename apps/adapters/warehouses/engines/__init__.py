"""A module for each type of warehouse, whose `Session` is one open connection to it."""

import ssl
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from ipaddress import ip_address
from types import ModuleType
from typing import Any, ClassVar

from apps.adapters.warehouses.config import TlsServerConfig
from apps.adapters.warehouses.tables import Table
from apps.connectors.kinds import Link
from apps.core.errors import CortexError, Invalid, TooLarge, UpstreamDown

CONNECT_SECONDS = 10
CATALOG_SECONDS = 300
LARGEST_RESULT = 32 * 1024 * 1024
# The warehouse's own message quotes the value, which may be from a row that the caller must not see.
BAD_VALUE = "The query met a value that it cannot convert or compute with ({kind}). Check its casts and filters."
READ_ONLY = "The warehouse refused the statement: only one SELECT that changes nothing can run."


@dataclass(frozen=True, slots=True)
class Result:
    columns: list[str]
    rows: list[tuple[Any, ...]]
    """Python's own values: an exact number is an `int` or a `Decimal`."""
    truncated: bool


@dataclass(frozen=True, slots=True)
class Estimate:
    cost: float | None
    """In the warehouse's own unit, which `unit` names. None if it gives none."""
    rows: int | None
    unit: str


class BaseSession(ABC):
    errors: ClassVar[tuple[type[Exception], ...]]
    """What its driver raises."""
    idle_seconds: float = 300
    is_usable = True

    def __init__(self, link: Link, password: str) -> None:
        self.link, self.config, self.password = link, link.config, password
        self.idle_until = self.trusted_until = 0.0

    @staticmethod
    def placeholder(number: int) -> str:
        return "%s"

    @abstractmethod
    def open(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def select(self, sql: str, values: list[Any], most_rows: int) -> Result: ...

    @abstractmethod
    def explain(self, sql: str, values: list[Any]) -> Estimate: ...

    @abstractmethod
    def tables(self) -> list[Table]: ...

    @abstractmethod
    def interrupt(self) -> None:
        """Called from another thread."""

    @abstractmethod
    def write_right(self) -> str:
        """One way in which the role could change something, as in "it ...". Empty if there is none."""

    def proper_role(self) -> str:
        """The statements that create a role which can only read."""
        return ""

    def is_current(self) -> bool:
        """Whether it can still serve after lying idle."""
        return True

    def translate(self, error: Any) -> CortexError:
        self.is_usable = False
        return UpstreamDown(f"{self.link.name} answered: {first_line(error)}")


def collect(columns: Iterable[str], rows: Iterable[Sequence[Any]], most_rows: int) -> tuple[Result, bool]:
    """Give it rows that are fetched one by one, since any may be huge. Also says whether the rows came to their end."""
    kept: list[tuple[Any, ...]] = []
    size = seen = 0
    for seen, row in enumerate(rows, start=1):
        if seen > most_rows + 1:  # a statement that asks for one more than the cap is read to its end
            return Result(list(columns), kept, True), False
        if seen <= most_rows:
            size += sum(map(_size, row))
            if size > LARGEST_RESULT and not kept:
                raise TooLarge(f"One row is larger than the limit of {LARGEST_RESULT // 1024 // 1024} MB.")
            if size > LARGEST_RESULT:
                return Result(list(columns), kept, True), False
            kept.append(tuple(row))
    return Result(list(columns), kept, seen > most_rows), True


def _size(value: Any) -> int:
    if isinstance(value, str | bytes):
        return 16 + len(value)
    return len(str(value)) if isinstance(value, list | dict) else 16


def first_line(error: object) -> str:
    return str(error).strip().partition("\n")[0][:500]


def refusal(link: Link, error: object) -> Invalid:
    return Invalid(f"{link.name} refused the query: {first_line(error)}")


def tls_mode(config: TlsServerConfig, addresses: list[str]) -> str:
    """Unless the URL chooses, a password crosses the public internet only to a server that has proved its name."""
    must_prove = config.ca_file or any(ip_address(address).is_global for address in addresses)
    return config.endpoint.options.get("sslmode", "verify-full" if must_prove else "prefer")


def ca_file(config: TlsServerConfig) -> str:
    return config.ca_file or ssl.get_default_verify_paths().cafile or "system"


def load(link: Link) -> ModuleType:
    try:
        return import_module(f"{__name__}.{link.config.engine}")
    except ImportError:
        extra = f"cortex-governance[{link.config.engine}]"
        raise UpstreamDown(f"The driver for {link.name} is not installed. Install {extra}.") from None
