"""The ways in which the walk through a run is cut short."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.utils import timezone

from apps.core.errors import CortexError

Problem = dict[str, Any]
"""A `code` and a `detail`. With `retryable`, the same attempt may well succeed later. With `fatal`, no error
branch takes it."""

PASSING = {"upstream_down", "timeout", "rate_limited"}
TIMED_OUT: Problem = {"code": "timeout", "detail": "It did not finish within its time-out.", "retryable": True}


def problem_of(error: CortexError) -> Problem:
    return {"code": error.code, "detail": error.detail, "retryable": error.code in PASSING}


class Failed(Exception):
    """A step has failed. It may be tried again, or take its error branch."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem


class Stopped(Exception):
    """The whole run must fail where it stands, as when its starter has lost their rights."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem


class Parked(Exception):
    """Nothing more can be done until a time, or until the run is nudged."""

    def __init__(self, why: str, until: datetime | None = None, *, for_person: bool = False) -> None:
        self.why, self.until, self.for_person = why, until, for_person


@dataclass(slots=True)
class Halt:
    """Tells the steps within a node to begin nothing more, and to withdraw whatever they wait for."""

    outer: "Halt | None" = None
    deadline: datetime | None = None
    problem: Problem | None = None

    def cause(self) -> Problem | None:
        if self.deadline and self.deadline <= timezone.now():
            return self.problem or TIMED_OUT
        return self.problem or (self.outer.cause() if self.outer else None)

    def soonest(self) -> datetime | None:
        return earliest(self.deadline, self.outer.soonest() if self.outer else None)


def earliest(*times: datetime | None) -> datetime | None:
    return min(filter(None, times), default=None)
