"""Prepared statements for the paths where the ORM's cost per query shows."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
from django.db import connection
from psycopg_pool import AsyncConnectionPool

from apps.core.concurrency import loop_resource

Parameters = Sequence[Any] | Mapping[str, Any]
Rows = list[tuple[Any, ...]]


def query(statement: str, parameters: Parameters = ()) -> Rows:
    """Runs on Django's connection, so inside the caller's transaction."""
    connection.ensure_connection()
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        cursor.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else []


async def aquery(statement: str, parameters: Parameters = ()) -> Rows:
    """Runs and commits one statement that returns rows, without leaving the event loop."""
    pool = loop_resource("postgres", _create_pool)
    if pool.closed:
        await pool.open()
    link = await pool.getconn()
    try:
        return await (await link.execute(statement, parameters)).fetchall()
    finally:
        broken = link.broken
        await pool.putconn(link)
        if broken:  # the server has restarted, so the other pooled connections are dead too
            await pool.check()


@contextmanager
def try_lock(name: str) -> Iterator[bool]:
    """Whether this connection got an instance-wide lock, which PostgreSQL frees if its holder dies."""
    [(acquired,)] = query("SELECT pg_try_advisory_lock(hashtextextended(%s, 0))", [name])
    try:
        yield acquired
    finally:
        if acquired:
            query("SELECT pg_advisory_unlock(hashtextextended(%s, 0))", [name])


@contextmanager
def lock(name: str) -> Iterator[None]:
    """Like `try_lock`, but waits its turn."""
    query("SELECT pg_advisory_lock(hashtextextended(%s, 0))", [name])
    try:
        yield
    finally:
        query("SELECT pg_advisory_unlock(hashtextextended(%s, 0))", [name])


def _create_pool() -> AsyncConnectionPool:
    options = connection.get_connection_params()
    del options["cursor_factory"], options["context"]
    return AsyncConnectionPool(kwargs={**options, "autocommit": True}, min_size=2, max_size=8, timeout=10, open=False)
