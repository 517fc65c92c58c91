"""Lists and reads a folder's files, and nothing outside it."""

import os
import stat
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

from apps.adapters import formats
from apps.adapters.files import tools
from apps.adapters.formats import LARGEST_FILE
from apps.connectors.kinds import Answer, Document, Invocation, Link, Listed
from apps.core.concurrency import in_thread
from apps.core.errors import Denied, Invalid, TooLarge, UpstreamDown
from apps.core.text import storable


def list_documents(link: Link) -> Iterator[Listed]:
    root = _root(link)
    for folder, subfolders, names in os.walk(root, onerror=_fail_listing):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for name in sorted(names):
            path = Path(folder, name)
            if not name.startswith(".") and formats.is_supported(name):
                yield Listed(storable(path.relative_to(root).as_posix()), f"{_marker(path)}:{link.config.encoding}")


def read_document(link: Link, external_id: str) -> Document:
    root = _root(link)
    path = Path(os.path.realpath(root / external_id))
    if not path.is_relative_to(root):
        raise Denied("It is a link to a file outside the folder.")
    try:
        # Without waiting, in case it is a pipe, and without following a link put there since the check.
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                raise Invalid("It is not an ordinary file.")
            content = file.read(LARGEST_FILE + 1)
    except OSError as error:
        misnamed = "\N{REPLACEMENT CHARACTER}" in external_id
        raise Invalid("Its name is not valid UTF-8." if misnamed else f"It cannot be read: {error.strerror}.") from None
    if len(content) > LARGEST_FILE:
        raise TooLarge(f"It is larger than the limit of {LARGEST_FILE // 1024 // 1024} MB.")
    return replace(formats.extract(external_id, content, link.config.encoding), uri=path.as_uri())


async def list_tools(link: Link) -> list[Any]:
    return tools.definitions()


async def call_tool(link: Link, invocation: Invocation) -> Answer:
    return await in_thread(tools.run, link, invocation)


def _root(link: Link) -> Path:
    if not link.trusted:
        link.config.check_open_to_staff()
    return Path(os.path.realpath(link.config.path))


def _marker(path: Path) -> str:
    try:
        found = path.stat()
    except OSError:
        return "unreadable"
    return f"{found.st_size}:{found.st_mtime_ns}:{found.st_ctime_ns}"


def _fail_listing(error: OSError) -> NoReturn:
    raise UpstreamDown(f"The folder {error.filename} cannot be listed: {error.strerror}.")
