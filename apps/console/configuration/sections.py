"""The lists of a configuration file, in the order in which they can refer to each other."""

from dataclasses import dataclass, field
from typing import Any

from django.db.models import QuerySet

from apps.approvals.api import PolicySerializer
from apps.connectors.api import ConnectorSerializer
from apps.core.actor import Actor
from apps.grants.api import GrantSerializer
from apps.identity.api import GroupSerializer, PrincipalSerializer
from apps.identity.models import Principal
from apps.web.serializers import RecordSerializer


@dataclass(frozen=True)
class Section:
    key: str
    serializer: type[RecordSerializer]
    fixed: dict[str, Any] = field(default_factory=dict)

    def rows(self, actor: Actor) -> QuerySet[Any]:
        model: Any = self.serializer.Meta.model
        return model.objects.visible_to(actor)


SECTIONS = [
    Section("groups", GroupSerializer),
    Section("users", PrincipalSerializer, {"kind": Principal.Kind.USER.value}),
    Section("service_accounts", PrincipalSerializer, {"kind": Principal.Kind.SERVICE.value}),
    Section("approval_policies", PolicySerializer),
    Section("connectors", ConnectorSerializer),
    Section("grants", GrantSerializer),
]
