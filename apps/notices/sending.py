from collections.abc import Iterable
from uuid import UUID

from apps.notices.models import Notice


def notify(workspace_id: UUID, recipients: Iterable[UUID], topic: str, subject: str, path: str) -> None:
    """In the caller's transaction. `subject` may name people, connectors and tools, but no argument or result."""
    Notice.objects.bulk_create(
        Notice(workspace_id=workspace_id, recipient_id=pk, topic=topic, subject=subject, path=path)
        for pk in set(recipients)
    )
