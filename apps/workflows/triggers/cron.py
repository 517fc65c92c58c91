"""When a cron expression falls due. Times come and go in UTC, where no hour is repeated."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from django.core.exceptions import ValidationError
from django.utils import timezone

SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


@dataclass(frozen=True)
class Timetable:
    expression: str
    time_zone: str

    @classmethod
    def read(cls, expression: str, time_zone: str) -> "Timetable":
        """In its usual spelling. Raises `ValidationError`."""
        fields = SHORTHANDS.get(expression.strip().lower(), expression).split()
        if len(fields) != 5:
            raise ValidationError({"cron": "Give minute, hour, day, month and weekday, such as 30 8 * * mon-fri."})
        if (zone := _zones().get(time_zone.strip().lower())) is None:
            raise ValidationError({"time_zone": f"There is no time zone {time_zone!r}. Write it as Europe/Berlin."})
        timetable = cls(" ".join(fields), zone)
        try:
            if timetable.next_after(timezone.now()) is None:
                raise ValidationError({"cron": "No date is like this."})
        except CronSimError as error:
            raise ValidationError({"cron": f"{error}."}) from None
        return timetable

    def __str__(self) -> str:
        return f"{self._from(timezone.now()).explain()} ({self.time_zone})"

    def after(self, moment: datetime) -> Iterator[datetime]:
        for local in self._from(moment):
            # In the second pass of a repeated hour, cronsim offers the times of the first.
            if (time := local.astimezone(UTC)) > moment:
                yield (moment := time)

    def next_after(self, moment: datetime) -> datetime | None:
        return next(self.after(moment), None)

    def last_between(self, first: datetime, now: datetime) -> datetime:
        """`first` is one of its times."""
        backwards = (local.astimezone(UTC) for local in self._from(now + timedelta(seconds=1), reverse=True))
        return max(first, next((time for time in backwards if time <= now), first))

    def spell(self, time: datetime) -> str:
        return f"{self.local(time):%a %Y-%m-%d %H:%M %Z}"

    def local(self, time: datetime) -> datetime:
        return time.astimezone(ZoneInfo(self.time_zone))

    def _from(self, moment: datetime, *, reverse: bool = False) -> CronSim:
        return CronSim(self.expression, self.local(moment), reverse)


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}
