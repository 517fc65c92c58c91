"""One sitting at a part's form, or at the YAML: what is shown, what was typed, and the draft that follows from it."""

import json
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from apps.core import handwritten, jsontext
from apps.core.errors import Conflict, Invalid
from apps.workflows.definitions import reading
from apps.workflows.definitions.problems import Problem
from apps.workflows.designer import differences
from apps.workflows.designer.controls import ABSENT, Control, Posted
from apps.workflows.designer.differences import Change
from apps.workflows.designer.merging import merge
from apps.workflows.designer.offers import Offers
from apps.workflows.designer.parts import Part, Values, part_with
from apps.workflows.designer.rewiring import Draft
from apps.workflows.designer.schemas import as_object, form_for


@dataclass
class FormEdit:
    """The page carries `base` and `shown` along, so that the server keeps nothing between requests."""

    part: Part
    offers: Offers
    base: Values | None
    """The part as it was stored when the edit began."""
    shown: Values
    """What the form's controls were made from."""
    form: Control = field(init=False)
    typed: Values = field(init=False)
    merged: Values = field(init=False)
    """What was typed, with what others have changed meanwhile."""
    becomes: Part = field(init=False)
    """It differs from `part` for a node that is being renamed."""
    clashes: list[Change] = field(default_factory=list)

    @classmethod
    def begin(cls, part: Part, offers: Offers, draft: Draft, posted: Posted) -> "FormEdit":
        stored = part.values_in(draft)
        carried = {"base": stored, "shown": stored}
        if posted:
            carried = as_object(jsontext.parse_request(posted.get("carried", "").encode()))
        edit = cls(part, offers, None if carried.get("base") is None else as_object(carried["base"]), {})
        edit.becomes = part
        edit.show(draft, as_object(carried.get("shown")))
        return edit

    @property
    def carried(self) -> str:
        return json.dumps({"base": self.base, "shown": self.shown})

    def show(self, draft: Draft, values: Values) -> None:
        self.form = form_for(self.part.schema(draft, values, self.offers), values)
        self.shown = self.typed = values

    def applied(self, draft: Draft, posted: Posted) -> Draft:
        """A copy of the draft with the edit in it. Raises `Invalid` if that would lose something that was typed."""
        typed, stored, draft = as_object(self.form.read(posted)), self.part.values_in(draft), deepcopy(draft)
        base, theirs = (ABSENT if side is None else side for side in (self.base, stored))
        merged, self.clashes = merge(base, typed, theirs)
        if merged is ABSENT:
            return draft
        for path, fault in self.part.faults(draft, merged).items():
            self.form.nearest(path).errors.append(fault)
        if any(control.errors for control in self.form.walk()):
            raise Invalid("Nothing is saved yet. Mend what is marked below.")
        self.typed, self.merged, self.becomes = typed, merged, self.part.put(draft, deepcopy(merged))
        return draft

    def redraw(self, draft: Draft) -> None:
        """With controls to suit what is now typed."""
        self.show(draft, self.typed)

    def refuse_clashes(self, draft: Draft) -> None:
        """Afterwards the edit stands on the other person's, so that saving again goes through."""
        if self.clashes:
            self.base, self.becomes = self.part.values_in(draft), self.part
            self.show(draft, self.merged)
            if self.base is None:
                self.clashes = []
                raise Conflict("Someone else has deleted or renamed this node. Save again to put yours back.")
            raise Conflict("Someone else has changed the same fields. Save again to replace theirs with yours.")

    def mark(self, problems: Iterable[Problem], draft: Draft) -> None:
        for problem in problems:
            if part_with(problem, draft) == self.becomes:
                self.form.nearest(problem.field).errors.append(problem.message)


@dataclass
class TextEdit:
    name: str
    text: str
    carried: str
    """A fingerprint of the draft when the edit began."""
    clashes: list[Change] = field(default_factory=list)
    _written: Any = None

    @classmethod
    def begin(cls, name: str, draft: Draft, posted: Posted) -> "TextEdit":
        if posted:
            return cls(name, posted.get("text", ""), posted.get("carried", ""))
        return cls(name, handwritten.dump(draft), jsontext.fingerprint(draft))

    def applied(self, draft: Draft, posted: Posted) -> Draft:
        self._written = reading.as_document(self.text, self.name)
        return deepcopy(draft if jsontext.fingerprint(self._written) == self.carried else self._written)

    def refuse_clashes(self, draft: Draft) -> None:
        stored, written = jsontext.fingerprint(draft), jsontext.fingerprint(self._written)
        if self.carried not in (stored, written) and stored != written:
            self.carried = stored
            self.clashes = [
                change._replace(field=f"{one.node}: {change.field}" if one.node else change.field)
                for one in differences.between(draft, self._written)
                for change in one.changes
            ]
            raise Conflict("Someone else has changed the draft. Save again to replace theirs with this text.")
