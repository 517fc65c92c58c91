"""Runs SQL on any type of warehouse: read-only, within its limits, and for no longer than the caller wants.

Placeholders are as sqlglot prints them for `link.config.dialect`. Named ones take a mapping of values, and numbered
or unnamed ones a sequence. The functions block, and are for statements that have passed `metrics.validation`.
"""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Generic, TypeVar

from apps.adapters import secrecy
from apps.adapters.warehouses import engines
from apps.adapters.warehouses.binding import Parameters, bind
from apps.adapters.warehouses.engines import BaseSession, Estimate, Result
from apps.adapters.warehouses.pool import POOL, discard
from apps.adapters.warehouses.tables import Table
from apps.connectors.kinds import Link
from apps.core.errors import Conflict, CortexError, Denied, Timeout, UpstreamAuth, UpstreamDown

logger = logging.getLogger(__name__)

T = TypeVar("T")
ShouldStop = Callable[[], bool]

POLL_SECONDS = 0.2
ROLE_CHECK_SECONDS = 60


class Cancelled(Conflict):
    """The caller's `should_stop` said so."""


def run(
    link: Link,
    sql: str,
    parameters: Parameters = (),
    *,
    most_rows: int | None = None,
    should_stop: ShouldStop | None = None,
) -> Result:
    """`most_rows` can lower the row cap. `truncated` says that there were more, so a LIMIT should be one above it.

    While the query runs, `should_stop` is asked five times a second, in the caller's own thread.
    """
    cap = link.config.row_cap if most_rows is None else min(most_rows, link.config.row_cap)

    def select(session: BaseSession) -> Result:
        return session.select(*bind(sql, parameters, link.config.dialect, session.placeholder), cap)

    return _Job(link, select).result(link.config.timeout_seconds, should_stop)


def explain(link: Link, sql: str, parameters: Parameters = ()) -> Estimate:
    def estimate(session: BaseSession) -> Estimate:
        return session.explain(*bind(sql, parameters, link.config.dialect, session.placeholder))

    return _Job(link, estimate).result(link.config.timeout_seconds)


def introspect(link: Link) -> list[Table]:
    """Asks the warehouse, and always checks the role. `catalog.tables` has what the last sync found."""
    tables = _Job(link, lambda session: session.tables(), recheck=True).result(engines.CATALOG_SECONDS)
    return [table for table in tables if not link.config.schemas or table.schema in link.config.schemas]


class _Job(Generic[T]):
    """Works in a thread of its own, so that the caller keeps to its time even if the warehouse never answers."""

    def __init__(self, link: Link, work: Callable[[BaseSession], T], *, recheck: bool = False) -> None:
        self._link, self._work, self._recheck = link, work, recheck
        self._session: BaseSession | None = None
        self._is_stopped = False
        self._lock = threading.Lock()
        self._outcome: Future[T] = Future()

    def result(self, seconds: float, should_stop: ShouldStop | None = None) -> T:
        deadline = time.monotonic() + seconds
        threading.Thread(target=self._run, name="warehouse-query", daemon=True).start()
        try:
            while not wait([self._outcome], POLL_SECONDS).done:
                if should_stop and should_stop():
                    raise Cancelled("The query was cancelled.").of_one_call()
                if time.monotonic() > deadline:
                    raise Timeout(f"{self._link.name} did not answer within {seconds} s.").of_one_call()
        except BaseException:
            self._is_stopped = True
            threading.Thread(target=self._stop, name="warehouse-stop", daemon=True).start()
            raise
        return self._outcome.result()

    def _stop(self) -> None:
        """Again and again, since a statement that had not yet begun does not hear it."""
        for pause in (0.1, 0.2, 0.5, 1, 2, 4, 8, 16, 32, 64):
            with self._lock:
                try:
                    if self._session:
                        self._session.interrupt()
                except Exception as error:
                    logger.warning("A query on %s could not be stopped: %s", self._link.name, type(error).__name__)
            if wait([self._outcome], pause).done:
                return

    def _run(self) -> None:
        try:
            with POOL.turns(self._link):
                outcome = self._on_any_session()
        except BaseException as error:
            self._outcome.set_exception(error)
        else:
            self._outcome.set_result(outcome)

    def _on_any_session(self) -> T:
        link = self._link
        if not link.trusted:
            link.config.check_open_to_staff()
        while session := POOL.take(link):
            if not session.is_current():
                discard(session)
                continue
            try:
                return self._on(session)
            except UpstreamDown:  # the server may have dropped it while it lay idle
                break
        return self._on(engines.load(link).Session(link, link.secret.reveal() if link.secret else ""), is_new=True)

    def _on(self, session: BaseSession, *, is_new: bool = False) -> T:
        try:
            if is_new and not self._is_stopped:
                session.open()
                is_new = False
            self._session = session
            if self._is_stopped:
                raise Cancelled("The query was cancelled.")
            self._check_role(session)
            return self._work(session)
        except session.errors as error:
            failure: CortexError = session.translate(error)
            failure = type(failure)(secrecy.masked(failure.detail, [session.password]))
            raise (failure if isinstance(failure, UpstreamAuth | UpstreamDown) else failure.of_one_call()) from None
        finally:
            with self._lock:  # so that no interruption can reach the session's next query
                self._session = None
            session.is_usable &= not is_new
            POOL.give_back(session)

    def _check_role(self, session: BaseSession) -> None:
        if self._recheck or session.trusted_until < time.monotonic():
            if right := session.write_right():
                session.is_usable = False
                raise Denied(
                    f"The role of {self._link.name} is refused, because it {right}. "
                    f"Use one that can only read:\n{session.proper_role()}"
                )
            session.trusted_until = time.monotonic() + ROLE_CHECK_SECONDS
