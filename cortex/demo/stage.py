"""Lets the demo's scenes act as its people."""

import pkgutil
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from apps.core.actor import Actor, Surface
from apps.core.errors import Conflict, Denied
from apps.core.models import Workspace
from apps.gate import calling, context, effects
from apps.gate.attempts import Done, Held
from apps.identity import actors
from apps.identity.models import Principal
from cortex.demo import scenes

BOT, APPROVER, SUPPORT = "demo-bot", "demo-approver", "demo-support"


def play_scenes(workspace: Workspace) -> None:
    for scene in pkgutil.iter_modules(scenes.__path__):
        import_module(f"{scenes.__name__}.{scene.name}").play(Stage(workspace))


@dataclass
class Stage:
    workspace: Workspace

    def call(self, name: str, tool: str, /, **arguments: Any) -> Done | Held:
        return calling.call(self.actor(name), tool, arguments)

    def refund(self, order: str, amount: float, reason: str, decision: str = "", comment: str = "") -> None:
        arguments = {"order": order, "amount": amount, "reason": reason}
        # With a key, so that a set-up that was cut off and runs again refunds nothing twice.
        with suppress(Denied, Conflict):
            held = calling.call(self.actor(BOT), "desk_refund", arguments, idempotency_key=f"demo-{order}")
            if isinstance(held, Held) and held.approval_id:
                context.fetch(held.approval_id)
            if decision and isinstance(held, Held):
                self.call(
                    APPROVER,
                    "approval_decide",
                    approval_id=str(held.approval_id),
                    decision=decision,
                    comment=comment,
                )
                effects.run(held.call_id)

    def actor(self, name: str) -> Actor:
        principal = Principal.objects.get(workspace=self.workspace, name=name)
        return actors.load(self.workspace.pk, principal.pk, Surface.OPERATOR)
