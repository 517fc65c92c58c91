"""Where one member is, or is to go, in a definition."""

from collections.abc import Mapping
from copy import deepcopy
from typing import get_args
from urllib.parse import urlencode

from django.http import Http404

from apps.metrics.pages.forms import FORMS, ColumnForm, Member
from apps.metrics.semantic.format import MetricType


def address(kind: str, table: str = "", at: int | None = None, **more: object) -> str:
    """The query that `Place` reads."""
    given = {"kind": kind, "table": table, "at": at, **more}
    return "?" + urlencode({name: value for name, value in given.items() if value not in (None, "")})


class Place:
    def __init__(self, definition: Member, query: Mapping[str, str]) -> None:
        self.definition, self.kind, self.table = deepcopy(definition), query.get("kind", ""), query.get("table", "")
        try:
            self.form = FORMS[self.kind]
            tables = {table["name"]: table for table in self.definition.get("tables", [])}
            self._holder = tables[self.table] if self.form.in_table else self.definition
            self._members = self._holder.get(self.form.part, [])
            if self.form is ColumnForm:
                self._members = [{"column": name, "sensitivity": level} for name, level in dict(self._members).items()]
            self.is_new = "at" not in query
            self._at = len(self._members) if self.is_new else range(len(self._members))[int(query["at"])]
        except (LookupError, ValueError):
            raise Http404 from None
        blank = {"type": query["type"]} if self.kind == "metric" and query.get("type") in get_args(MetricType) else {}
        self.member: Member = blank if self.is_new else self._members[self._at]

    def holding(self, member: Member | None) -> Member:
        """The definition with that member here, or with none."""
        members = [*self._members[: self._at], *([] if member is None else [member]), *self._members[self._at + 1 :]]
        columns = self.form is ColumnForm
        self._holder[self.form.part] = {one["column"]: one["sensitivity"] for one in members} if columns else members
        return self.definition
