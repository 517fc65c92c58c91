"""A statement as the gate takes it: judged for risk, perhaps held, run once and kept."""

import time
from functools import cached_property, lru_cache
from typing import Any
from uuid import UUID

from django.db import connection
from django.utils import timezone

from apps.adapters.warehouses import querying
from apps.adapters.warehouses.engines import Estimate, Result
from apps.connectors.kinds import Link
from apps.connectors.models import Connector
from apps.core import jsontext
from apps.core.actor import Actor, Sensitivity
from apps.core.errors import Conflict, CortexError
from apps.core.registry import Evidence
from apps.gate.errands import Errand
from apps.grants.decision import Decision, Verdict
from apps.queries import previews, results, runs, values
from apps.queries.models import QueryPolicy, QueryRun
from apps.queries.shapes import Cost, Preview, QueryResult
from apps.queries.statements import Statement
from apps.sources import cautions

HEARTBEAT_SECONDS = 0.5


@lru_cache(maxsize=256)
def policy_of(connector: Connector, policy_version: int) -> QueryPolicy:
    """A change to either record raises the version, which the gate checks as it records the call."""
    policy = QueryPolicy.objects.filter(connector=connector).first() or QueryPolicy()
    policy.connector = connector
    return policy


@lru_cache(maxsize=256)
def _link_to(connector: Connector, policy_version: int) -> Link:
    return connector.link


def may_write_sql(actor: Actor, connector: Connector) -> bool:
    return actor.is_among(policy_of(connector, actor.policy_version).own_sql)


class QueryErrand(Errand):
    def __init__(self, actor: Actor, statement: Statement) -> None:
        self._actor, self._statement = actor, statement
        self.connector = statement.model.connector
        self._policy = policy_of(self.connector, actor.policy_version)
        self.link, self.approval_policy_id = (
            _link_to(self.connector, actor.policy_version),
            self._policy.approval_policy_id,
        )
        self.sensitivity, self.summary = statement.sensitivity, f"Query {self.connector}: {statement.title}"
        self.source_versions = [table.current_id for table in statement.tables if table.current_id]
        self.carries_values = any(asked.get("value") is not None for asked in statement.request.get("where", ()))
        self.seconds = self.link.config.timeout_seconds * (1 + len(statement.guards))
        self._estimate = Estimate(None, None, "")
        self._beaten_at = 0.0
        self._was_held = False

    @cached_property
    def binding(self) -> str:  # type: ignore[override]
        statement = self._statement
        bound = [statement.model.version_id, self.link.config.address, self.approval_policy_id, statement.constraints]
        return jsontext.fingerprint([*map(str, bound), statement.sql_hash, values.as_json(statement.parameters)])

    def risks(self, *, may_ask: bool) -> list[str]:
        """In words that name no table or column, since staff who may not read those see why a call was held."""
        statement, policy, found = self._statement, self._policy, []
        if may_ask:
            self._estimate = querying.explain(self.link, statement.sql, statement.parameters)
        if statement.sensitivity > policy.highest_unheld:
            found.append(f"It reads {Sensitivity(statement.sensitivity).label} data.")
        if (self._estimate.cost or 0) > policy.highest_cost:
            figure = "" if self._cost.estimate is None else f", {self._cost.estimate:,.0f},"
            found.append(f"Its estimated cost{figure} is above the limit of {policy.highest_cost:,.0f}.")
        if policy.hold_stale and any(table.staleness in cautions.OUT_OF_DATE for table in statement.tables):
            found.append("A table that it reads is stale.")
        return found

    def preview(self, decision: Decision) -> Preview:
        preview = previews.of(
            self._statement, self._cost, decision.reason if decision.verdict == Verdict.HOLD else None
        )
        told = {"sql_hash": preview.sql_hash, "would_be_held": preview.would_be_held}
        # It shows no rows, so it counts as a reading only of the catalog.
        level = max([self.connector.sensitivity, *(table.effective_sensitivity for table in self._statement.tables)])
        return preview.drawn_from(Evidence(told, self.source_versions, level))

    def briefing(self) -> dict[str, Any]:
        return previews.in_words(previews.of(self._statement, self._cost, None))

    def hold(self, call_id: UUID, approval_id: UUID) -> None:
        self._new_run(call_id, status=QueryRun.Status.PLANNED, approval_id=approval_id)

    def begin(self, call_id: UUID, sensitivity: int, *, was_held: bool) -> None:
        self.sensitivity, self._was_held, now = sensitivity, was_held, timezone.now()
        begun = {"status": QueryRun.Status.RUNNING, "started_at": now, "heartbeat_at": now}
        if was_held:
            QueryRun.objects.filter(pk=call_id).update(sensitivity=sensitivity, **begun)
        else:
            self._new_run(call_id, **begun)

    def fetch(self, call_id: UUID) -> Result:
        statement = self._statement

        def ask(sql: str, parameters: dict[str, Any], most: int) -> Result:
            return querying.run(self.link, sql, parameters, most_rows=most, should_stop=lambda: self._is_off(call_id))

        for guard in statement.guards:
            if ask(guard.sql, guard.parameters, 1).rows:
                raise Conflict(guard.message)
        return ask(statement.sql, statement.parameters, statement.limit)

    def finish(self, call_id: UUID, fetched: Result) -> QueryResult:
        kept_for = self._policy.keep_results
        return results.keep(
            self._actor, call_id, self._statement, fetched, self.sensitivity, kept_for, was_held=self._was_held
        )

    def fail(self, call_id: UUID, error: CortexError) -> None:
        runs.end(QueryRun.objects.filter(pk=call_id), QueryRun.Status.FAILED, error.detail)

    @property
    def _cost(self) -> Cost:
        """The warehouse estimates from all rows, so its figures would tell of those that row constraints hide."""
        estimate = Estimate(None, None, self._estimate.unit) if self._statement.constraints else self._estimate
        return Cost(estimate=estimate.cost, unit=estimate.unit, rows=estimate.rows, limit=self._policy.highest_cost)

    def _is_off(self, call_id: UUID) -> bool:
        """One statement shows that this process lives, and learns whether another has cancelled the run."""
        if time.monotonic() < self._beaten_at + HEARTBEAT_SECONDS:
            return False
        self._beaten_at = time.monotonic()
        running = QueryRun.objects.filter(pk=call_id, status=QueryRun.Status.RUNNING).update(
            heartbeat_at=timezone.now()
        )
        connection.close()
        return not running

    def _new_run(self, call_id: UUID, **fields: Any) -> None:
        actor, statement = self._actor, self._statement
        QueryRun.objects.create(
            id=call_id,
            workspace_id=actor.workspace_id,
            principal_id=actor.principal.id,
            acted_for_id=actor.acting_for.id if actor.acting_for else None,
            via=actor.via,
            connector=self.connector,
            model_version=statement.model.number,
            title=statement.title,
            request=statement.request,
            sql=statement.sql,
            sql_hash=statement.sql_hash,
            parameters=values.as_json(statement.parameters),
            table_versions=self.source_versions,
            tables=[table.external_id for table in statement.tables],
            fields_read=statement.fields_read,
            constraints=statement.constraints,
            sensitivity=self.sensitivity,
            **fields,
        )
