"""Runs an MCP server as a program, and exchanges messages with it, one on each line."""

import asyncio
import logging
import os
import re
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import mcp_types
import psutil

from apps.adapters import secrecy, sending
from apps.adapters.mcp.messages import Interrupted, Listener, Post, Reply, progress_in, progress_listener
from apps.connectors.kinds import Link
from apps.core import jsontext
from apps.core.errors import Invalid, TooLarge, UpstreamAuth, UpstreamDown

logger = logging.getLogger(__name__)

STOP_SECONDS = 1
MOST_UNANSWERED = 3
"""A program that lets this many calls in a row time out is taken to hang, and is replaced."""
# A line that cannot be parsed still names its request, at one end or the other.
_ID = re.compile(rb'^\{\s*(?:"jsonrpc":\s*"2.0",\s*)?"id":\s*(\d+)|"id":\s*(\d+)(?:,\s*"jsonrpc":\s*"2.0")?\s*\}\s*$')


class Program:
    """Started when it is first needed, and again if it has ended. Each run counts as a session."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._run: _Run | None = None
        self._starting = asyncio.Lock()

    async def close(self) -> None:
        if self._run:
            await self._run.stop()

    async def post(self, post: Post) -> Reply:
        if post.credential:  # or the ledger would name an identity that the program never got
            raise UpstreamAuth(f"{self._link.name} is a command, so it takes no credential. Put its secrets in env.")
        async with self._starting:
            run = self._run if self._run and self._run.is_usable else None
            if post.session and (run is None or run.session != post.session):
                return Reply(404, None, {})
            if run is None or post.message["method"] == "initialize":
                await self.close()
                run = self._run = await _start(self._link)
        return Reply(200, run.session, await run.exchange(post), run.secrets)


async def _start(link: Link) -> "_Run":
    if not link.trusted:
        link.config.check_open_to_staff()
    variables, secrets = secrecy.reveal(link, link.config.env)
    command = [secrecy.filled(link, argument, secrets) for argument in link.config.command]
    clean = {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(Path.home()), "LANG": "C.UTF-8"}
    try:
        # It stays in this process's group, so that it ends with it even after a kill.
        process = await asyncio.create_subprocess_exec(
            *command,
            env=clean | variables,
            cwd=link.config.cwd or Path.home(),
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
        )
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UpstreamDown(f"The command of {link.name} cannot be started: {cause}.") from None
    return _Run(link.name, process, secrets)


class _Run:
    def __init__(self, name: str, process: Process, secrets: list[str]) -> None:
        assert process.stdin and process.stdout and process.stderr  # noqa: PT018
        self.session = uuid4().hex
        self._name, self._process, self._input, self.secrets = name, process, process.stdin, secrets
        self._waiting: dict[int, tuple[asyncio.Future[dict[str, Any]], Listener | None]] = {}
        self._unanswered = 0
        self._has_answered = False
        self._complaint = ""
        self._logging = asyncio.create_task(self._log(process.stderr))
        self._listening = asyncio.create_task(self._listen(process.stdout))

    @property
    def is_usable(self) -> bool:
        hangs = self._unanswered >= MOST_UNANSWERED and not self._waiting
        return self._process.returncode is None and not self._listening.done() and not hangs

    async def exchange(self, post: Post) -> dict[str, Any]:
        request_id = post.message.get("id")
        self._write(post.message)
        if request_id is None:
            return {}
        answer = asyncio.get_running_loop().create_future()
        self._waiting[request_id] = answer, progress_listener.get()
        try:
            return await answer
        except (Invalid, TooLarge) as error:
            raise sending.unusable(self._name, error, post.has_effect) from None
        except asyncio.CancelledError:
            self._unanswered += 1
            if post.message["method"] == "tools/call" and not post.has_effect:  # a write is left to finish
                self._write({"method": "notifications/cancelled", "params": {"requestId": request_id}})
            raise
        finally:
            del self._waiting[request_id]

    async def stop(self) -> None:
        """The end of its input asks it to stop. What it started, as `npx` does, is ended with it."""
        family: list[psutil.Process] = []
        if self._process.returncode is None:
            with suppress(psutil.Error):
                parent = psutil.Process(self._process.pid)
                family = [parent, *parent.children(recursive=True)]
        self._input.close()
        for end in (psutil.Process.terminate, psutil.Process.kill):
            await asyncio.wait([self._listening], timeout=STOP_SECONDS)
            for member in family:
                with suppress(psutil.Error):
                    end(member)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), STOP_SECONDS)
        self._listening.cancel()
        self._logging.cancel()

    def _write(self, message: dict[str, Any]) -> None:
        if not self._input.is_closing():
            self._input.write(jsontext.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    async def _listen(self, output: asyncio.StreamReader) -> None:
        try:
            async for line, is_whole in _lines(output):
                self._hear(line, is_whole)
            await asyncio.wait([self._logging], timeout=0.2)  # for its last words
        finally:
            # Once it has served calls, what it logs may be another caller's.
            why = "" if self._has_answered else self._complaint
            for request_id in list(self._waiting):
                self._settle(request_id, Interrupted(f"{self._name} exited before it had answered. {why}".strip()))

    def _hear(self, line: bytes, is_whole: bool) -> None:
        try:
            if not is_whole:
                raise sending.too_large()
            message = jsontext.parse_answer(line)
        except (Invalid, TooLarge) as error:
            if found := _ID.search(line[:100] + line[100:][-100:]):
                self._settle(int(found[1] or found[2]), error)
            return  # servers print banners too
        if isinstance(message, dict) and "method" in message:
            self._attend_to(message)
        elif isinstance(message, dict) and isinstance(message.get("id"), int):
            self._has_answered = True
            self._settle(message["id"], message)

    def _attend_to(self, message: dict[str, Any]) -> None:
        if "id" in message:
            refusal = {"code": mcp_types.METHOD_NOT_FOUND, "message": "Cortex does not relay this request."}
            self._write({"id": message["id"]} | ({"result": {}} if message["method"] == "ping" else {"error": refusal}))
            return
        token, figures = progress_in(message)
        if token in self._waiting and (listener := self._waiting[token][1]):
            listener(figures)

    def _settle(self, request_id: int, outcome: dict[str, Any] | Exception) -> None:
        self._unanswered = 0
        if request_id in self._waiting and not (answer := self._waiting[request_id][0]).done():
            answer.set_exception(outcome) if isinstance(outcome, Exception) else answer.set_result(outcome)

    async def _log(self, errors: asyncio.StreamReader) -> None:
        async for line, _ in _lines(errors):
            if text := secrecy.masked(line.decode(errors="replace"), self.secrets).replace("\x00", "").strip()[:300]:
                self._complaint = text
                logger.debug("%s: %s", self._name, text)


async def _lines(stream: asyncio.StreamReader) -> AsyncIterator[tuple[bytes, bool]]:
    """Each line, and whether it is whole. Of one that is too long, only the two ends are kept."""
    line, is_whole = bytearray(), True
    while chunk := await stream.read(256 * 1024):
        for part in chunk.splitlines(keepends=True):
            line += part
            if len(line) > sending.LARGEST_ANSWER:
                del line[100:-100]
                is_whole = False
            if part.endswith(b"\n"):
                yield bytes(line), is_whole
                line, is_whole = bytearray(), True
    if line:
        yield bytes(line), is_whole
