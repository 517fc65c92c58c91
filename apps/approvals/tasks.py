from celery import shared_task

from apps.approvals import deciding


@shared_task
def expire_approvals() -> None:
    deciding.expire_overdue()
