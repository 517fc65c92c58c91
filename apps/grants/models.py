import fnmatch
from typing import Self

from django.core.exceptions import ValidationError
from django.db import models

from apps.connectors.models import Connector
from apps.core.actor import Actor, Capability, Role
from apps.core.fields import AudienceField, TextListField
from apps.core.models import NamedRecord, choices_of
from apps.core.registry import BUILTINS
from apps.core.triggers import raises_policy_counter


def read_and_write() -> list[str]:
    return [Capability.READ.value, Capability.WRITE.value]


class Grant(NamedRecord):
    """Lets an audience call tools, or forbids it to."""

    to = AudienceField()
    connector = models.ForeignKey(
        Connector,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="grants",
        help_text="With none, it allows only built-in tools, and denies on every connector.",
    )
    allow = TextListField(help_text="Tool names or patterns, such as lookup, get_* or *.")
    deny = TextListField(help_text="Beats any allow, in this grant or another.")
    scopes = TextListField(
        choices_of(Capability), default=read_and_write, help_text="The kinds of tool that it can allow."
    )
    expires_at = models.DateTimeField("expires", null=True, blank=True)

    managed_by = {Role.ADMIN}

    class Meta(NamedRecord.Meta):
        triggers = [raises_policy_counter()]

    def prepare(self, actor: Actor, before: Self | None) -> None:
        if self.connector_id is None:
            for pattern in self.allow:
                if not fnmatch.filter(BUILTINS, pattern):
                    message = f"{pattern!r} matches no built-in tool. To allow a connector's tools, name the connector."
                    raise ValidationError({"allow": message})
