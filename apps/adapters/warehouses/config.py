"""The settings of each type of warehouse. A URL is taken apart here, and no driver is ever handed one."""

import re
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Self
from urllib.parse import parse_qsl, unquote, urlsplit

from pydantic import Field, field_validator

from apps.adapters.files import FilesConfig
from apps.connectors.kinds import Config
from apps.core import outbound
from apps.core.errors import Denied, UpstreamDown

_HOST = re.compile(r"[\w.-]{1,253}|[0-9a-f:.]{2,45}", re.ASCII)
TLS_MODES = ("disable", "prefer", "require", "verify-ca", "verify-full")


class WarehouseConfig(Config):
    dialect: ClassVar[str]
    """As sqlglot names it."""
    engine: ClassVar[str]
    """Its module in `engines`."""

    default_schema: str = Field("", description="Where a table without a schema is looked for.", max_length=255)
    schemas: list[str] = Field([], description="The schemas to catalogue. If empty, all that the role can read.")
    row_cap: int = Field(10_000, ge=1, le=1_000_000, description="The most rows that a query returns.")
    timeout_seconds: int = Field(30, ge=1, le=3600, title="Time-out", description="The longest query, in seconds.")

    @property
    def home_schema(self) -> str:
        """The default schema, whether it is set or not."""
        raise NotImplementedError

    @property
    def database(self) -> str:
        raise NotImplementedError


class Endpoint(NamedTuple):
    host: str
    """A name, an address, or the full path of a socket."""
    port: int | None
    user: str
    password: str
    database: str
    options: dict[str, str]

    @classmethod
    def of(cls, url: str) -> Self:
        parts = urlsplit(url)
        options = dict(parse_qsl(parts.query))
        host = unquote(parts.hostname or "")
        if not host and options.get("host", "").startswith("/"):
            host = options.pop("host")
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        return cls(host, parts.port, user, password, unquote(parts.path.strip("/")), options)

    @property
    def is_socket(self) -> bool:
        return self.host.startswith("/")

    def addresses(self, *, trusted: bool) -> list[str]:
        """Connecting to these, and not to the name, leaves DNS no way to change its answer after the check."""
        try:
            found = socket.getaddrinfo(self.host, None, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            raise UpstreamDown(f"The host {self.host} was not found.") from None
        addresses = list(dict.fromkeys(str(address[0]) for *_, address in found))
        if not trusted:
            for address in addresses:
                outbound.check_open_to_staff(address)
        return addresses


class ServerConfig(WarehouseConfig):
    schemes: ClassVar[tuple[str, ...]]
    options: ClassVar[dict[str, tuple[str, ...]]] = {}
    """Those that its URL may have, each with its values if they are fixed."""
    has_sockets: ClassVar[bool] = False
    has_users: ClassVar[bool] = True

    url: str = Field(max_length=2000)

    @field_validator("url")
    @classmethod
    def _require_plain_url(cls, url: str) -> str:
        url = url.strip()
        example = f"must look like {cls.schemes[0]}://{'USER@HOST/DATABASE' if cls.has_users else 'PROJECT/DATASET'}"
        try:
            endpoint = Endpoint.of(url)
        except ValueError:  # whose message may quote a part of the password
            raise ValueError(example) from None
        is_named = _HOST.fullmatch(endpoint.host) or (endpoint.is_socket and cls.has_sockets)
        if url.partition("://")[0] not in cls.schemes or not (is_named and endpoint.database):
            raise ValueError(example)
        if cls.has_users != bool(endpoint.user) or "#" in url or "@" in urlsplit(url).path:
            raise ValueError(example)
        if "${" in url:
            raise ValueError("cannot refer to a secret; leave the password out, and give the connector a secret")
        if not (url + unquote(url)).isprintable():
            raise ValueError("must not contain control characters")
        for name, value in endpoint.options.items():
            if name not in cls.options:
                raise ValueError(f"may have only these options: {', '.join(cls.options) or 'none'}")
            if cls.options[name] and value not in cls.options[name]:
                raise ValueError(f"{name} must be one of: {', '.join(cls.options[name])}")
        return url

    @property
    def endpoint(self) -> Endpoint:
        return Endpoint.of(self.url)

    @property
    def database(self) -> str:
        return self.endpoint.database

    @property
    def address(self) -> str:
        return self.without_password()[0].url

    @property
    def urls(self) -> list[Any]:
        return [self.endpoint]

    @property
    def credentials_in_clear(self) -> list[str]:
        return ["url"] if self.endpoint.password else []

    def without_password(self) -> tuple[Self, str]:
        url = re.sub(r"^([^/]*//[^:/?]*):[^/?]*@", r"\1@", self.url)
        return self.model_copy(update={"url": url}), self.endpoint.password

    def check_open_to_staff(self) -> None:
        if self.endpoint.is_socket:
            raise Denied("Only the operator may point Cortex at a socket on the server.")
        with suppress(ValueError):  # a host name is checked as each connection opens
            outbound.check_open_to_staff(self.endpoint.host)


class TlsServerConfig(ServerConfig):
    options = {"sslmode": TLS_MODES}
    has_sockets = True

    ca_file: str = Field(
        "",
        title="CA file",
        description="The full path of the certificates to trust, if not the system's.",
        pattern=r"^(/.*)?$",
        json_schema_extra={"operator_only": True},
    )

    @property
    def address(self) -> str:
        return " trusting ".join(filter(None, [super().address, self.ca_file]))

    def check_open_to_staff(self) -> None:
        super().check_open_to_staff()
        if self.ca_file:
            raise Denied("Only the operator may name a file on the server, such as ca_file.")


def _url(example: str, proof: str = "The password") -> Any:
    return Field(title="URL", description=f"Such as {example}. {proof} is the connector's secret.", max_length=2000)


class PostgresConfig(TlsServerConfig):
    dialect, engine, schemes = "postgres", "postgres", ("postgresql", "postgres")
    url: str = _url("postgresql://reader@db.example.com/sales")

    @property
    def home_schema(self) -> str:
        return self.default_schema or "public"


class MysqlConfig(TlsServerConfig):
    dialect, engine, schemes = "mysql", "mysql", ("mysql",)
    url: str = _url("mysql://reader@db.example.com/sales")

    @property
    def home_schema(self) -> str:
        return self.default_schema or self.database


class SqlserverConfig(ServerConfig):
    dialect, engine, schemes = "tsql", "sqlserver", ("sqlserver", "mssql")
    url: str = _url("sqlserver://reader@db.example.com/sales")

    @property
    def home_schema(self) -> str:
        return self.default_schema or "dbo"


class SnowflakeConfig(ServerConfig):
    dialect, engine, schemes = "snowflake", "snowflake", ("snowflake",)
    options = {"warehouse": (), "role": ()}
    url: str = _url("snowflake://reader@myorg-account/SALES?warehouse=SMALL&role=READER", "An access token")

    @property
    def home_schema(self) -> str:
        return self.default_schema or "PUBLIC"


class BigqueryConfig(ServerConfig):
    dialect, engine, schemes = "bigquery", "bigquery", ("bigquery",)
    has_users = False
    url: str = _url("bigquery://my-project/sales", "A service account's JSON key")

    @property
    def home_schema(self) -> str:
        return self.default_schema or self.endpoint.database

    @property
    def database(self) -> str:
        return self.endpoint.host


class DuckdbConfig(WarehouseConfig):
    dialect, engine = "duckdb", "duckdb"

    path: str = Field(description="The full path of a DuckDB file, or of a folder of data files.", max_length=4096)
    encoding: str = Field("cp1252", title="Encoding of older files", description="For CSV files that are not Unicode.")
    decimal_mark: Literal["point", "comma"] | None = Field(None, description="For files in which 1,234 could be both.")
    date_order: Literal["day-first", "month-first"] | None = Field(
        None, description="For files in which 01/02/2024 could be both."
    )

    @field_validator("path", "encoding")
    @classmethod
    def _check_as_for_any_folder(cls, value: str, info: Any) -> str:
        return getattr(FilesConfig.model_validate({"path": "/", info.field_name: value}), info.field_name)

    @classmethod
    def as_written_in(cls, folder: Path, given: dict[str, Any]) -> dict[str, Any]:
        return FilesConfig.as_written_in(folder, given)

    @property
    def address(self) -> str:
        return self.path

    @property
    def home_schema(self) -> str:
        return self.default_schema or "main"

    @property
    def database(self) -> str:
        """As DuckDB names a file's, unless that name is one of its own."""
        name = Path(self.path).name.partition(".")[0] or "data"
        return f"{name}_db" if name.lower() in ("main", "memory", "system", "temp") else name

    def check_open_to_staff(self) -> None:
        FilesConfig.model_validate({"path": self.path}).check_open_to_staff()
