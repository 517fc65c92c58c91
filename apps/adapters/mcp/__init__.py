"""An MCP server: reached over streamable HTTP, or run as a program on this machine."""

import os
import shlex
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from apps.adapters import clear_text, settings
from apps.adapters.settings import Headers, SecretHeader, Url, Value
from apps.connectors.kinds import Config, Kind
from apps.core.errors import Denied

VariableName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_.-]*$")]
Argument = Annotated[str, BeforeValidator(settings.as_placeholder)]
OPERATOR_ONLY: dict[str, Any] = {"operator_only": True}


class McpConfig(Config):
    url: Url | None = Field(
        None, title="URL", description="The server's MCP endpoint, such as https://tools.example/mcp."
    )
    secret_header: SecretHeader = "Authorization"  # noqa: S105 - its name
    headers: Headers = {}
    command: list[Argument] = Field(
        [],
        title="Command",
        description="In place of a URL: a program that speaks MCP over stdio, and its arguments.",
        json_schema_extra=OPERATOR_ONLY,
    )
    env: dict[VariableName, Value] = Field(
        {},
        title="Environment",
        description="The command gets these, and PATH and HOME.",
        json_schema_extra=OPERATOR_ONLY,
    )
    cwd: str = Field(
        "", title="Working folder", description="If empty, the home folder.", json_schema_extra=OPERATOR_ONLY
    )

    @model_validator(mode="after")
    def _require_one_transport(self) -> Self:
        if bool(self.url) == bool(self.command):
            raise ValueError("Give either the server's url or its command")
        if self.url and (self.env or self.cwd):
            raise ValueError("env and cwd go with a command, not with a url")
        if self.command and self.headers:
            raise ValueError("headers go with a url; give a command its secrets in env")
        if self.cwd and not Path(self.cwd).is_absolute():
            raise ValueError("cwd must be a full path, starting with /")
        return self

    @classmethod
    def as_written_in(cls, folder: Path, given: dict[str, Any]) -> dict[str, Any]:
        def full(path: str) -> str:
            return os.path.normpath(folder / Path(path).expanduser())

        command, cwd = given.get("command"), given.get("cwd")
        if cwd and isinstance(cwd, str):
            return given | {"cwd": full(cwd)}
        if command and isinstance(command, list) and "/" in str(command[0]):
            return given | {"command": [full(command[0]), *command[1:]]}
        return given

    @property
    def address(self) -> str:
        """A program's folder and environment decide what runs as much as its name does."""
        if self.url:
            return str(self.url)
        variables = [
            f"{name}={shlex.quote(value) if isinstance(value, str) else f'${{{value.secret}}}'}"
            for name, value in sorted(self.env.items())
        ]
        folder = [f"cd {shlex.quote(self.cwd)} &&"] if self.cwd else []
        needs_prefix = variables or "://" in self.command[0]  # it must never read as a URL
        return " ".join([*folder, *(["env", *variables, "--"] if needs_prefix else []), shlex.join(self.command)])

    @property
    def secret_names(self) -> set[str]:
        return settings.secret_names_in(*self.urls, *self.command, *self.env.values(), *self.headers.values())

    @property
    def urls(self) -> list[Any]:
        return [self.url] if self.url else []

    @property
    def runs_command(self) -> bool:
        return bool(self.command)

    @property
    def credentials_in_clear(self) -> list[str]:
        return clear_text.find(url=self.url, command=self.command, env=self.env, headers=self.headers)

    def check_open_to_staff(self) -> None:
        if self.url is None:
            raise Denied("Only the operator may have Cortex run a command. Use `cortex apply`.")
        settings.check_open_to_staff(self.url)


KIND = Kind(
    name="mcp",
    label="MCP server",
    description="The tools of an MCP server, reached over HTTP or run as a command.",
    config=McpConfig,
    driver_module=f"{__name__}.driver",
    has_tools=True,
    takes_secret=True,
)
