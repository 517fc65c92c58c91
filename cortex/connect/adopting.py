"""Makes one person's servers and folder into connectors that are theirs to use."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from django.utils.text import slugify

from apps.approvals.models import ApprovalPolicy
from apps.connectors.kinds import KINDS
from apps.connectors.models import Connector, ToolBinding
from apps.connectors.review import SELF_CONFIRM
from apps.console.configuration import applying
from apps.core.actor import Actor, Capability
from apps.core.errors import Invalid
from apps.core.models import Secret, Workspace
from apps.grants.models import Grant
from apps.identity import workspaces
from apps.identity.models import Principal
from apps.ledger import changes
from cortex.connect.client_files import Server


def find_person(name: str, workspace_name: str | None) -> Principal:
    """Someone who is in no workspace yet gets a personal one."""
    known = Principal.objects.filter(name=name).select_related("workspace")
    found = list(known.filter(workspace__name=workspace_name) if workspace_name else known)
    if len(found) > 1:
        holders = ", ".join(sorted(person.workspace.name for person in found))
        raise Invalid(f"Several workspaces have {name!r}. Choose with -w: {holders}.")
    if found and found[0].kind != Principal.Kind.USER:
        raise Invalid(f"{name} is not a person, so could not confirm anything.")
    if found:
        return found[0]
    if Workspace.objects.filter(name=workspace_name or name).exists():
        raise Invalid(
            f"{name} is not in the workspace {workspace_name or name}. Add them to it, or name a new one with -w."
        )
    return known.get(workspace=workspaces.create(workspace_name or name, Workspace.Kind.PERSONAL, founder=name))


@dataclass
class Adoption:
    """It only adds: what was decided about a connector or tool since an earlier run stands."""

    person: Principal
    names: list[str] = field(default_factory=list)
    _connectors: list[dict[str, Any]] = field(default_factory=list)
    _grants: list[dict[str, Any]] = field(default_factory=list)

    def add_server(self, server: Server) -> None:
        for name in _names_like(server.name):
            secrets = {key: f"{name}-{key}"[:100] for key in server.secrets}
            is_clear = not self._rows(Secret).filter(name__in=secrets.values()).exists()
            if self._claim(name, "mcp", server.config_with(secrets), is_clear):
                break
        for key, secret in secrets.items():
            self._set_secret(secret, server.secrets[key])

    def add_folder(self, folder: Path) -> None:
        for name in _names_like(folder.name):
            if self._claim(name, "files", {"path": str(folder)}):
                break

    def save(self) -> list[Connector]:
        """Also asks each new server for its tools."""
        seen = list(self._rows(ToolBinding).values_list("pk", flat=True))
        policies = [] if self._has(ApprovalPolicy, SELF_CONFIRM) else [{"name": SELF_CONFIRM, "self_confirm": True}]
        self._apply(approval_policies=policies, connectors=self._connectors, grants=self._grants)
        policy = self._rows(ApprovalPolicy).get(name=SELF_CONFIRM)
        new = self._rows(ToolBinding).filter(connector__name__in=self.names).exclude(pk__in=seen)
        for binding in new.exclude(capability=Capability.READ):
            binding.approval_policy_id = policy.pk
            changes.save(self._operator, binding)
        return list(self._rows(Connector).filter(name__in=self.names))

    def _claim(self, name: str, kind: str, config: dict[str, Any], is_clear: bool = True) -> bool:
        """Takes the name if it is free, or if it is this person's connector to the same address already."""
        if name in self.names:
            return False
        if present := self._rows(Connector).filter(name=name).first():
            address = KINDS[kind].config.model_validate(config).address
            if present.settings.address != address or self.person.key not in present.readers:
                return False
            self._connectors.append({"name": name})
        elif is_clear and not self._has(Grant, grant := f"{name}-for-{self.person.name}"[:100]):
            to = f"user:{self.person.name}"
            theirs = {"owner": self.person.name, "readers": [to]}
            self._connectors.append({"name": name, "type": kind, "config": config, **theirs})
            self._grants.append({"name": grant, "to": to, "connector": name, "allow": ["*"]})
        else:
            return False
        self.names.append(name)
        return True

    def _set_secret(self, name: str, value: str) -> None:
        secret = self._rows(Secret).filter(name=name).first()
        if secret is None or value not in ("", secret.reveal()):
            secret = secret or Secret(name=name)
            secret.set_value(value)
            changes.save(self._operator, secret)

    def _apply(self, **sections: Any) -> None:
        applying.apply({"workspace": self.person.workspace.name, **sections}, Path.cwd())

    def _has(self, model: Any, name: str) -> bool:
        return self._rows(model).filter(name=name).exists()

    def _rows(self, model: Any) -> Any:
        return model.objects.filter(workspace=self.person.workspace_id)

    @property
    def _operator(self) -> Actor:
        return Actor.operator(self.person.workspace_id)


def _names_like(given: str) -> Iterator[str]:
    name = slugify(re.sub(r"[./@]", " ", given))[:30].strip("-_") or "imported"
    return itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
