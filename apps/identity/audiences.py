"""Audiences are stored as keys, which survive a renaming, and written by name: `group:finance`, `user:lead`."""

from functools import cached_property
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db.models import Q

from apps.core.actor import EVERYONE
from apps.identity.models import Group, Principal


class Directory:
    """A workspace's audiences, read once."""

    def __init__(self, workspace_id: UUID) -> None:
        self._workspace_id = workspace_id

    @cached_property
    def names(self) -> dict[str, str]:
        """By key."""
        return _names(Q(workspace_id=self._workspace_id))

    @cached_property
    def _keys(self) -> dict[str, str]:
        return {name: key for key, name in self.names.items()}

    def key_of(self, name: str) -> str:
        kind, colon, rest = (part.strip() for part in name.partition(":"))
        if key := self._keys.get(f"{kind.lower()}{colon}{rest}"):
            return key
        if kind.lower() in {"group", *Principal.Kind.values}:
            raise ValidationError(f"There is no {kind.lower()} named {rest!r} in this workspace.")
        raise ValidationError(f"{name!r} is not everyone, group:NAME, user:NAME, service:NAME or agent:NAME.")


def spell(keys: list[str]) -> list[str]:
    """The names of a few keys, without reading the whole directory."""
    names = _names(Q(pk__in=[key.partition(":")[2] for key in keys if key != EVERYONE]))
    return [names.get(key, key) for key in keys]


def _names(which: Q) -> dict[str, str]:
    groups = Group.objects.filter(which).values_list("pk", "name")
    principals = Principal.objects.filter(which).values_list("pk", "kind", "name")
    return {
        EVERYONE: EVERYONE,
        **{f"group:{pk}": f"group:{name}" for pk, name in groups},
        **{f"principal:{pk}": f"{kind}:{name}" for pk, kind, name in principals},
    }
