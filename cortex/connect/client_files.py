"""Reads the servers out of an MCP client's configuration file."""

import os
import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pydantic
from pydantic import AliasChoices, Field

from apps.adapters.mcp import McpConfig
from apps.core import documents
from apps.core.errors import Invalid, TooLarge
from apps.core.registry import messages_by_field

LARGEST_FILE = 20 * 1024 * 1024
EDITOR_FOLDERS = {".vscode", ".cursor", ".gemini", ".roo"}
VARIABLE = re.compile(r"\$\{(?:env:)?([^{}]+?)(?::-([^{}]*))?\}")
# An admin may set a secret's value, so what chooses the code that runs must not be one.
PLAIN_VARIABLE = re.compile(r"(.*_)?PATH|HOME|NODE_(OPTIONS|ENV)|(LD|DYLD)_.*|PYTHON[A-Z]+|BASH_ENV")


class Entry(pydantic.BaseModel):
    """A server as clients write it. What else they note about it is theirs."""

    model_config = pydantic.ConfigDict(coerce_numbers_to_str=True)

    transport: Any = Field(None, validation_alias=AliasChoices("type", "transport"))
    url: str = Field("", validation_alias=AliasChoices("url", "serverUrl", "httpUrl"))
    headers: dict[str, str] = {}
    command: str = ""
    args: list[str] = []
    env: dict[str, str | bool | None] = {}
    env_file: str = Field("", alias="envFile")
    cwd: str = ""
    disabled: bool = False
    enabled: bool = True


@dataclass(frozen=True)
class Server:
    name: str
    config: dict[str, Any]
    secrets: dict[str, str] = field(repr=False)
    """By variable or header. One that the client would have asked for is empty."""


@dataclass
class ClientFile:
    key: str = "mcpServers"
    servers: list[Server] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)


def read(path: Path) -> ClientFile:
    with path.open("rb") as file:
        content = file.read(LARGEST_FILE + 1)
    if len(content) > LARGEST_FILE:
        raise TooLarge(f"{path} is larger than the limit of {LARGEST_FILE // 1024 // 1024} MB.")
    try:
        key, entries = _entries(documents.parse_json(documents.decode(content)))
    except Invalid as error:
        raise Invalid(f"{path} cannot be read. {error.detail}") from None
    folder = path.absolute().parent
    project = folder.parent if folder.name in EDITOR_FOLDERS else folder
    found = ClientFile(key)
    for name, given in entries.items():
        try:
            if server := _server(name, _entry(given), project):
                found.servers.append(server)
        except pydantic.ValidationError as error:
            found.skipped[name] = Invalid.from_fields(messages_by_field(error)).detail
        except Invalid as error:
            found.skipped[name] = error.detail
    return found


def _entries(document: Any) -> tuple[str, dict[str, Any]]:
    if isinstance(document, dict) and isinstance(document.get("mcp"), dict):  # within an editor's settings
        document = document["mcp"] | document
    keys = [key for key in ("mcpServers", "servers") if isinstance(document, dict) and key in document]
    if not keys or not all(isinstance(document[key], dict) for key in keys):
        raise Invalid('It has no "mcpServers" or "servers" object.')
    return keys[0], {name: entry for key in keys for name, entry in document[key].items()}


def _entry(given: Any) -> Entry:
    if not isinstance(given, dict):
        raise Invalid("It is not an object.")
    entry = Entry.model_validate({key: value for key, value in given.items() if value is not None})
    if entry.disabled or not entry.enabled:
        raise Invalid("It is switched off.")
    if entry.transport == "sse":
        raise Invalid("It uses the SSE transport, which MCP has retired. Give its streamable HTTP address.")
    if entry.env_file:
        raise Invalid("It has an envFile. Put those variables in its env.")
    return entry


def _server(name: str, entry: Entry, project: Path) -> Server | None:
    """None for Cortex's own entry, from an earlier run."""
    if any("Bearer ctx_" in text for text in (*entry.headers.values(), *entry.args, *map(str, entry.env.values()))):
        return None
    places = {"workspaceFolder": str(project), "userHome": str(Path.home()), "HOME": str(Path.home())}
    if entry.url:
        config: dict[str, Any] = {"url": _fill_in_public(entry.url, places)}
        secrets = {header: _fill_in_secret(value, places) for header, value in entry.headers.items()}
        McpConfig.model_validate(config | {"headers": secrets})
        return Server(name, config, secrets)
    given = {key: str(value).lower() if isinstance(value, bool) else value for key, value in entry.env.items()}
    values = {key: _fill_in_secret(value, places) if value else "" for key, value in given.items() if value is not None}
    plain = {key: value for key, value in values.items() if not given[key] or _is_plain(key, value)}
    command = [_fill_in_public(part, places, values) for part in _command(entry)]
    config = {"command": command, "env": plain}
    # Clients start a project's servers in its folder.
    if entry.cwd or any(part and not Path(part).is_absolute() and os.path.exists(project / part) for part in command):  # noqa: PTH110
        config["cwd"] = os.path.normpath(project / _fill_in_public(entry.cwd, places))
    McpConfig.model_validate(config | {"env": values})
    return Server(name, config, {key: value for key, value in values.items() if key not in plain})


def _command(entry: Entry) -> list[str]:
    if entry.args or entry.command.startswith(("/", "~", "$")):
        return [entry.command, *entry.args]
    try:
        return shlex.split(entry.command)  # some clients take the whole line here
    except ValueError as error:
        raise Invalid(f"Its command cannot be read: {error}.") from None


def _is_plain(variable: str, value: str) -> bool:
    """A secret is masked in results, which would spoil those that name a file or folder."""
    return bool(value) and bool(PLAIN_VARIABLE.fullmatch(variable) or (value[0] == "/" and os.path.exists(value)))  # noqa: PTH110 - it never raises


def _fill_in_secret(text: str, places: dict[str, str]) -> str:
    """Empty if a part of it is not known here."""
    try:
        return VARIABLE.sub(lambda found: places.get(found[1]) or os.environ.get(found[1]) or _default(found), text)
    except Invalid:
        return ""


def _fill_in_public(text: str, places: dict[str, str], own: Collection[str] = ()) -> str:
    """Staff can read an address, so nothing from the environment goes into it. The program fills in its `own`."""
    filled = VARIABLE.sub(lambda found: found[0] if found[1] in own else places.get(found[1]) or _default(found), text)
    return str(Path(filled).expanduser()) if filled.startswith("~/") else filled


def _default(variable: re.Match[str]) -> str:
    if variable[2] is None or os.environ.get(variable[1]):
        raise Invalid(f"Its command or address holds {variable[0]}. Write the value out, or move it to env or headers.")
    return variable[2]
