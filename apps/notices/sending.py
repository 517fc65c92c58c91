from collections.abc import Iterable
from fnmatch import fnmatchcase
from uuid import UUID

from apps.core.actor import EVERYONE
from apps.identity.models import Principal
from apps.notices.models import Channel, Delivery, Notice


def notify(workspace_id: UUID, recipients: Iterable[UUID], topic: str, subject: str, path: str) -> None:
    """In the caller's transaction. `subject` may name people, connectors and tools, but no argument or result.

    It only writes rows, for a sweep to deliver. Those who are suspended, or are not people, are left out.
    """
    active = Principal.objects.filter(workspace_id=workspace_id, kind=Principal.Kind.USER, suspended=False)
    found = list(active.filter(pk__in=set(recipients)).values_list("pk", "groups"))
    if not found:
        return
    told = {"workspace_id": workspace_id, "topic": topic, "subject": " ".join(subject.split()), "path": path}
    Notice.objects.bulk_create(Notice(recipient_id=pk, **told) for pk in dict(found))
    keys = {EVERYONE, *(key for pk, group in found for key in (f"principal:{pk}", f"group:{group}"))}
    Delivery.objects.bulk_create(
        Delivery(channel=channel, **told)
        for channel in Channel.objects.filter(workspace_id=workspace_id, enabled=True, to__in=keys)
        if any(fnmatchcase(topic, pattern) for pattern in channel.topics or ["*"])
    )
