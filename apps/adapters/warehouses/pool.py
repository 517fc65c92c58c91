"""Keeps each process's idle sessions for the next query, and closes those that nothing came for."""

import os
import threading
import time
from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress

from apps.adapters.warehouses.engines import BaseSession
from apps.connectors.kinds import Link

MOST_AT_ONCE = 8


class Pool:
    def __init__(self) -> None:
        self._inherited: list[object] = []
        self._begin()
        os.register_at_fork(after_in_child=self._leave_to_parent)

    def _leave_to_parent(self) -> None:
        self._inherited.append(self._idle)  # freeing a session would close it, with threads that the child lacks
        self._begin()

    def _begin(self) -> None:
        self._lock = threading.Lock()
        self._idle: dict[Hashable, list[BaseSession]] = {}
        self._turns: dict[Hashable, threading.Semaphore] = defaultdict(lambda: threading.Semaphore(MOST_AT_ONCE))
        self._is_sweeping = False

    def turns(self, link: Link) -> threading.Semaphore:
        with self._lock:
            return self._turns[link.connector_id]

    def take(self, link: Link) -> BaseSession | None:
        key = _key(link)
        with self._lock:
            idle = self._idle.get(key)
            return idle.pop() if idle else None

    def give_back(self, session: BaseSession) -> None:
        if not session.is_usable:
            discard(session)
            return
        session.idle_until = time.monotonic() + session.idle_seconds
        with self._lock:
            self._idle.setdefault(_key(session.link), []).append(session)
            if not self._is_sweeping:
                self._is_sweeping = True
                threading.Thread(target=self._sweep, name="warehouse-sweeper", daemon=True).start()

    def close_idle(self, due_by: float = float("inf")) -> None:
        with self._lock:
            due = [session for idle in self._idle.values() for session in idle if session.idle_until <= due_by]
            left = {key: [session for session in idle if session not in due] for key, idle in self._idle.items()}
            self._idle = {key: idle for key, idle in left.items() if idle}
        for session in due:
            discard(session)

    def _sweep(self) -> None:
        while True:
            time.sleep(0.5)
            self.close_idle(time.monotonic())
            with self._lock:
                if not self._idle:
                    self._is_sweeping = False
                    return


def discard(session: BaseSession) -> None:
    with suppress(AttributeError, *session.errors):  # it may never have opened
        session.close()


def _key(link: Link) -> Hashable:
    secret = link.secret and bytes(link.secret.ciphertext)
    return link.connector_id, link.trusted, link.config.model_dump_json(), secret


POOL = Pool()
