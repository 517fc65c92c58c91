"""The checks of a connector's health, drawn from what syncs, tests and calls have left behind."""

from datetime import datetime

from django.utils import timezone
from pydantic import BaseModel

from apps.connectors.models import Connector, HealthCheck
from apps.ledger.models import Event

STALE_AFTER_SYNCS = 3
MOST_NAMED = 5


class Finding(BaseModel):
    check: str
    passed: bool
    detail: str


def run(connector: Connector) -> list[Finding]:
    findings = [_connection(connector), _freshness(connector), _rate_limit(connector)]
    if connector.auth_mode != Connector.AuthMode.NONE or connector.credential_refused:
        findings.append(_credentials(connector))
    if connector.kind.has_tools and not connector.kind.own_tools and _has_listed_tools(connector):
        findings += _drift(connector)
    return findings


def record(connector: Connector) -> None:
    """Adds to the history only when a check comes out differently."""
    findings, now = [finding.model_dump() for finding in run(connector)], timezone.now()
    latest = connector.checks.first()
    if latest is None or [f["check"] for f in latest.failures] != [f["check"] for f in findings if not f["passed"]]:
        latest = HealthCheck(workspace_id=connector.workspace_id, connector=connector, first_seen_at=now)
    latest.findings, latest.last_seen_at = findings, now
    latest.save()


def is_stale(connector: Connector) -> bool:
    return bool(connector.synced_at and timezone.now() - connector.synced_at > STALE_AFTER_SYNCS * connector.sync_every)


def last_good_read(connector: Connector) -> datetime | None:
    """From the ledger, so that a call need write nothing more."""
    calls = Event.objects.filter(connector_id=connector.pk, type="call.succeeded")
    if connector.synced_at:
        calls = calls.filter(at__gt=connector.synced_at)
    return calls.values_list("at", flat=True).first() or connector.synced_at


def _connection(connector: Connector) -> Finding:
    detail = f"{connector.problem} Last good read: {_spelt(last_good_read(connector))}.".strip()
    return Finding(check="connection", passed=connector.health == Connector.Health.HEALTHY, detail=detail)


def _freshness(connector: Connector) -> Finding:
    passed = connector.synced_at is not None and not is_stale(connector)
    return Finding(check="freshness", passed=passed, detail=f"Last synced: {_spelt(connector.synced_at)}.")


def _rate_limit(connector: Connector) -> Finding:
    limited = connector.is_backing_off
    detail = f"Backing off until {_spelt(connector.backoff_until)}." if limited else "Not limited."
    return Finding(check="rate limit", passed=not limited, detail=detail)


def _credentials(connector: Connector) -> Finding:
    refused = connector.credential_refused
    return Finding(check="credentials", passed=not refused, detail="Missing or refused." if refused else "Not refused.")


def _has_listed_tools(connector: Connector) -> bool:
    return connector.synced_at is not None or any(tool.offered for tool in connector.tools.all())


def _drift(connector: Connector) -> list[Finding]:
    tools = list(connector.tools.filter(enabled=True))
    changed = [tool.upstream_name for tool in tools if tool.awaits_review or tool.problem]
    gone = [tool.upstream_name for tool in tools if tool.accepted and tool.offered is None]
    schemas = f"New, changed or invalid: {_some(changed)}." if changed else "Every definition is as accepted."
    permissions = f"No longer offered to Cortex: {_some(gone)}." if gone else "Every accepted tool is still offered."
    return [
        Finding(check="schemas", passed=not changed, detail=schemas),
        Finding(check="permissions", passed=not gone, detail=permissions),
    ]


def _some(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return ", ".join(names[:MOST_NAMED]) + more


def _spelt(time: datetime | None) -> str:
    return f"{timezone.localtime(time):%Y-%m-%d %H:%M:%S %Z}" if time else "never"
