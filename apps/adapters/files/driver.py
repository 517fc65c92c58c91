"""Lists and reads a folder's files, and nothing outside it. It works on strings, since pathlib costs more than stat."""

import errno
import os
import pwd
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any
from urllib.parse import quote

from apps.adapters import formats
from apps.adapters.files import entries, tools
from apps.connectors.kinds import Answer, Document, Invocation, Link, Listed, Skipped, Unlisted
from apps.core.concurrency import in_thread
from apps.core.errors import CortexError, Denied, Invalid, UpstreamDown

# Without waiting, in case it is a pipe, and without following a link.
_OPEN = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
LINK = "Links to files and folders are not followed."


def list_documents(link: Link) -> Iterator[Listed | Skipped | Unlisted]:
    return _walk(_root(link), entries.marker_ending(link.config.encoding))


def read_document(link: Link, external_id: str) -> Document:
    root = _root(link)
    try:
        content = _read(_open(root, external_id))
    except OSError as error:
        raise _failure(external_id, error) from None
    document = formats.extract(external_id, content, link.config.encoding)
    return replace(document, uri=f"file://{quote(os.fsencode(root + external_id))}", read_as=_user())


async def list_tools(link: Link) -> list[Any]:
    return tools.definitions()


async def call_tool(link: Link, invocation: Invocation) -> Answer:
    return await in_thread(tools.run, link, invocation)


def _root(link: Link) -> str:
    """With a closing slash."""
    if "root" not in link.memo:
        if not link.trusted:
            link.config.check_open_to_staff()
        link.memo["root"] = os.path.realpath(link.config.path).rstrip("/") + "/"
    return link.memo["root"]


def _walk(root: str, ending: str) -> Iterator[Listed | Skipped | Unlisted]:
    folders = [""]
    while folders:
        folder = folders.pop()
        try:
            with os.scandir(root + folder) as found:
                for entry in found:
                    name = entry.name
                    if name.startswith(entries.HIDDEN):
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(f"{folder}{name}/")
                    elif entry.is_symlink():  # it would give a file the rules of another place
                        yield Skipped(folder + name, LINK)
                    elif formats.is_supported(name):
                        yield Listed(folder + name, _marker(entry, ending))
                    else:
                        yield entries.unsupported(folder + name)
        except OSError as error:
            if not folder:
                raise UpstreamDown(f"The folder {root} cannot be listed: {error.strerror}.") from None
            yield Unlisted(folder, f"The folder cannot be listed: {error.strerror}.")


def _marker(entry: os.DirEntry[str], ending: str) -> str:
    try:
        found = entry.stat()
    except OSError:
        return "unreadable"
    return f"{found.st_size}:{found.st_mtime_ns}:{found.st_ctime_ns}{ending}"


def _open(root: str, path: str) -> int:
    """A step at a time, so that a link put in a folder's place since the listing leads nowhere."""
    first, *steps = path.split("/")
    opened = os.open(root + first, _OPEN)
    for step in steps:
        folder = opened
        try:
            opened = os.open(step, _OPEN, dir_fd=folder)
        finally:
            os.close(folder)
    return opened


def _read(descriptor: int) -> bytes:
    try:
        found = os.fstat(descriptor)
        if not stat.S_ISREG(found.st_mode):
            raise Invalid("It is not an ordinary file.")
        parts, size = [], 0
        entries.check_size(found.st_size)
        while part := os.read(descriptor, max(found.st_size - size, 4096)):
            parts.append(part)
            size += len(part)
            entries.check_size(size)
        return b"".join(parts)
    finally:
        os.close(descriptor)


def _failure(external_id: str, error: OSError) -> CortexError:
    if "\N{REPLACEMENT CHARACTER}" in external_id and isinstance(error, FileNotFoundError):
        return Invalid("Its name is not valid UTF-8.")
    if error.errno in (errno.ELOOP, errno.ENOTDIR):
        return Denied(LINK)
    if isinstance(error, PermissionError):
        return Denied(f"The system's user {_user()} may not read it.")
    return UpstreamDown(f"It cannot be read: {error.strerror}.").of_one_call()


@cache
def _user() -> str:
    with suppress(KeyError):  # a container's user may have no name
        return pwd.getpwuid(os.geteuid()).pw_name
    return f"uid {os.geteuid()}"
