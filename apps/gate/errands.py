"""Built-in reads that ask something of a connector's system, such as a query of a warehouse.

Which connector, and at what risk, follows from the arguments. So such a tool first works out its `Errand`, on which
the gate decides a second time, and only then is anything fetched.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar, get_type_hints
from uuid import UUID

from django.utils import timezone

from apps.connectors.kinds import Link
from apps.connectors.models import Connector
from apps.core.actor import Actor, Capability
from apps.core.errors import CortexError, Denied
from apps.core.registry import BUILTINS, Builtin, Output, Tool
from apps.grants import ceilings
from apps.grants.decision import Decision, Verdict, beyond_limits, decide, over_ceiling
from apps.grants.policy import Policy, current


class Errand(ABC):
    connector: Connector
    link: Link
    sensitivity: int
    source_versions: list[UUID]
    """What it reads. Its approvers must be able to read these, and a change to one lapses the approval."""
    binding: str
    """What an approval is bound to, besides the arguments."""
    carries_values: bool
    """The system would get text of the caller's own, so the connector's ceiling applies."""
    approval_policy_id: UUID | None
    summary: str
    seconds: int
    """The longest that fetching takes."""

    @abstractmethod
    def risks(self, *, may_ask: bool) -> list[str]:
        """Why it should wait for a person. Only with `may_ask` does the system hear of it."""

    @abstractmethod
    def preview(self, decision: Decision) -> Output: ...

    @abstractmethod
    def briefing(self) -> dict[str, Any]:
        """The preview, in words for approvers."""

    @abstractmethod
    def hold(self, call_id: UUID, approval_id: UUID) -> None:
        """This and `begin`, `finish` and `fail` each run in the transaction of the call's event."""

    @abstractmethod
    def begin(self, call_id: UUID, sensitivity: int, *, was_held: bool) -> None: ...

    @abstractmethod
    def fetch(self, call_id: UUID) -> Any:
        """Blocks, outside any transaction."""

    @abstractmethod
    def finish(self, call_id: UUID, fetched: Any) -> Output: ...

    @abstractmethod
    def fail(self, call_id: UUID, error: CortexError) -> None: ...


Surveyor = TypeVar("Surveyor", bound=Callable[[Actor, Any], Errand])


@dataclass(frozen=True, kw_only=True)
class ErrandTool(Builtin):
    handler: Callable[[Actor, Any], Any]
    """Gives the `Errand`, from Cortex's own records alone."""
    previews: str = ""
    """The tool whose call this one only describes."""
    is_open_to: Callable[[Actor, UUID], bool] | None = None
    """Whether the stored result of a call may still be given to an actor."""


def errand_tool(output_model: type[Output], **options: Any) -> Callable[[Surveyor], Surveyor]:
    """Registers `def name(actor: Actor, arguments: SomeInput) -> Errand` as a built-in read."""

    def register(handler: Surveyor) -> Surveyor:
        name = handler.__name__
        if name in BUILTINS:
            raise ValueError(f"There is a tool named {name} already.")
        models: dict[str, Any] = {"input_model": get_type_hints(handler)["arguments"], "output_model": output_model}
        BUILTINS[name] = ErrandTool(name=name, capability=Capability.READ, handler=handler, **models, **options)
        return handler

    return register


def decide_on(policy: Policy, actor: Actor, tool: Tool, arguments: Any, errand: Errand, *, is_new: bool) -> Decision:
    """Adds the grants that name the connector, which need not allow the call but can deny, hold or budget it."""
    now, connector = timezone.now(), errand.connector
    if beyond := beyond_limits(actor, tool, connector.name):
        raise Denied(beyond)
    general = decide(policy, actor, tool, now, arguments)
    particular = decide(policy, actor, replace(tool, connector_id=connector.pk), now, arguments)
    if general.verdict == Verdict.DENY:
        raise Denied(general.reason)
    if particular.verdict == Verdict.DENY and not particular.lacks_grant:
        raise Denied(particular.reason)
    decision = particular if particular.verdict == Verdict.HOLD else general
    decision = replace(decision, budgets=tuple(sorted({*general.budgets, *particular.budgets})))
    read = ceilings.with_reading(actor).has_read if is_new and errand.carries_values else None
    ceiling = connector.sensitivity if connector.ceiling is None else connector.ceiling
    if read and read.sensitivity > ceiling:
        held = with_risks(decision, errand, [over_ceiling(actor, read, connector.name, ceiling)])
        return replace(held, needs_person=True, may_carry=read.sensitivity)
    return decision


def refuse_denied(actor: Actor, tool: str, connector_id: UUID, arguments: Any) -> None:
    """For what gives an errand's result again: a grant that denies the errand denies that too."""
    on_connector = replace(BUILTINS[tool], connector_id=connector_id)
    decision = decide(current(actor), actor, on_connector, timezone.now(), arguments)
    if decision.verdict == Verdict.DENY and not decision.lacks_grant:
        raise Denied(decision.reason)


def with_risks(decision: Decision, errand: Errand, risks: list[str]) -> Decision:
    if not risks:
        return decision
    reason = " ".join([decision.reason, *risks] if decision.verdict == Verdict.HOLD else risks)
    policy_id = decision.approval_policy_id or errand.approval_policy_id
    return replace(decision, verdict=Verdict.HOLD, reason=reason, approval_policy_id=policy_id)
