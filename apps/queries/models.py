from collections.abc import Iterator
from datetime import timedelta
from typing import Self

import pydantic
from django.contrib.postgres.expressions import ArraySubquery
from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models
from django.db.models import Q

from apps.adapters.warehouses.config import WarehouseConfig
from apps.approvals.models import ApprovalPolicy
from apps.connectors.models import Connector
from apps.core import jsontext
from apps.core.actor import MANAGERS, STAFF, Actor, Role, Sensitivity, Surface
from apps.core.fields import AudienceListField, ExactJSONField, TextListField
from apps.core.models import ALL, NOTHING, NamedRecord, Record, Scoped
from apps.core.registry import messages_by_field
from apps.core.triggers import raises_policy_counter
from apps.identity.models import Principal
from apps.metrics.planning import Query
from apps.queries import statements
from apps.sources.models import Source

# By dialect, in the unit of its EXPLAIN. Each stands for a scan of several hundred million rows.
USUAL_COST_LIMITS = {"postgres": 1e7, "mysql": 5e7, "duckdb": 1e9, "tsql": 5e3, "snowflake": 1e11, "bigquery": 1e11}


class QueryPolicy(NamedRecord):
    """Which queries of a warehouse wait for a person. A warehouse without one has these defaults."""

    connector = models.OneToOneField(
        Connector,
        models.CASCADE,
        related_name="query_policy",
        error_messages={"unique": "That connector has a query policy already."},
    )
    hold_above = models.SmallIntegerField(
        choices=Sensitivity,
        null=True,
        blank=True,
        help_text="Holds a query of anything more sensitive. If empty: internal, or the connector's level if higher.",
    )
    cost_limit = models.FloatField(
        null=True,
        blank=True,
        validators=[MinValueValidator(0)],
        help_text="Holds a query that the warehouse expects to cost more, in the unit that previews show. "
        "If empty, the cost of several hundred million rows.",
    )
    hold_stale = models.BooleanField(default=True, help_text="Holds a query of a table that is stale.")
    approval_policy = models.ForeignKey(
        ApprovalPolicy,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        help_text="Says who decides on a held query. If empty, any one approver who may read its tables.",
    )
    own_sql = AudienceListField(verbose_name="own SQL", help_text="People who may run their own SQL. Agents never may.")
    keep_results = models.DurationField(
        default=timedelta(days=30),
        validators=[MinValueValidator(timedelta(minutes=10))],
        help_text="After this, a result's rows are erased.",
    )

    managed_by = MANAGERS
    fixed_fields = {"connector"}

    class Meta(NamedRecord.Meta):
        verbose_name_plural = "query policies"
        triggers = [raises_policy_counter()]

    @property
    def highest_unheld(self) -> int:
        return max(Sensitivity.INTERNAL, self.connector.sensitivity) if self.hold_above is None else self.hold_above

    @property
    def highest_cost(self) -> float:
        return USUAL_COST_LIMITS[self.connector.settings.dialect] if self.cost_limit is None else self.cost_limit  # type: ignore[attr-defined]

    def prepare(self, actor: Actor, before: Self | None) -> None:
        if self.connector_id and not isinstance(self.connector.settings, WarehouseConfig):
            raise ValidationError({"connector": f"{self.connector} is not a warehouse."})

    def gains_for(self, actor: Actor, before: Self | None) -> Iterator[str]:
        """For the guard against widening one's own access."""
        if not actor.is_among(self.connector.readers):
            return
        old = before or QueryPolicy(connector=self.connector)
        if actor.is_among(self.own_sql) and not actor.is_among(old.own_sql):
            yield f"run their own SQL on {self.connector}"
        if self._may_be_laxer_than(old):
            yield f"have fewer queries of {self.connector} held, or have others decide on them"

    def check_removable(self) -> None:
        """The guard on changes does not see what a deletion would loosen."""
        if QueryPolicy(connector=self.connector)._may_be_laxer_than(self):
            raise ValidationError("It is stricter than the defaults. Change it to them first, and then delete it.")

    def _may_be_laxer_than(self, other: "QueryPolicy") -> bool:
        is_higher = self.highest_unheld > other.highest_unheld or self.highest_cost > other.highest_cost
        return is_higher or self.hold_stale < other.hold_stale or self.approval_policy_id != other.approval_policy_id


class QueryRun(Scoped):
    """One statement on its way to a warehouse and back. Its id is its call's."""

    class Status(models.TextChoices):
        PLANNED = "planned", "planned"
        APPROVED = "approved", "approved"
        RUNNING = "running", "running"
        SUCCEEDED = "succeeded", "succeeded"
        FAILED = "failed", "failed"
        CANCELLED = "cancelled", "cancelled"

    OPEN = (Status.PLANNED, Status.APPROVED, Status.RUNNING)

    id = models.UUIDField(primary_key=True)
    created_at = models.DateTimeField("asked", auto_now_add=True)
    principal = models.ForeignKey(Principal, models.PROTECT, related_name="+", db_index=False)
    acted_for = models.ForeignKey(Principal, models.PROTECT, null=True, related_name="+")
    via = models.TextField(choices=Surface)
    connector = models.ForeignKey(Connector, models.CASCADE, related_name="+")
    model_version = models.PositiveIntegerField()
    title = models.TextField()
    request = ExactJSONField(help_text="The metrics, groups and filters, or the person's own SQL.")
    sql = models.TextField("SQL")
    sql_hash = models.TextField("SQL hash")
    parameters = ExactJSONField()
    table_versions = ArrayField(models.UUIDField())
    tables = TextListField(help_text="As the catalog names them.")
    fields_read = TextListField(help_text="The names of all that it reads or returns, which a grant may mask.")
    constraints = models.TextField(blank=True, help_text="A hash of the caller's row constraints, if there are any.")
    sensitivity = models.SmallIntegerField(choices=Sensitivity)
    approval_id = models.UUIDField(null=True)
    status = models.TextField(choices=Status)
    detail = models.TextField(blank=True, help_text="Why it failed or was cancelled.")
    started_at = models.DateTimeField("started", null=True)
    heartbeat_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField("finished", null=True)
    row_count = models.PositiveIntegerField("rows", null=True)
    truncated = models.BooleanField(default=False)
    source = models.OneToOneField(Source, models.SET_NULL, null=True, related_name="query_run")
    result = ExactJSONField(null=True)
    kept_until = models.DateTimeField(null=True, help_text="Empty once its rows have been erased.")

    class Meta:
        ordering = ["-created_at"]
        indexes = [
            models.Index(fields=["workspace", "created_at"], name="query_by_time"),
            models.Index(fields=["principal", "created_at"], name="query_by_principal"),
            models.Index(fields=["status"], name="query_running", condition=Q(status="running")),
            models.Index(fields=["kept_until"], name="query_to_erase", condition=Q(kept_until__isnull=False)),
        ]

    def __str__(self) -> str:
        return f"Query by {self.principal.name}"

    def get_absolute_url(self) -> str:
        return f"/queries/{self.pk}/"

    @property
    def is_open(self) -> bool:
        return self.status in self.OPEN

    @classmethod
    def visibility(cls, actor: Actor) -> Q:
        return ALL if actor.has_role(STAFF) else cls.own(actor)

    @staticmethod
    def own(actor: Actor) -> Q:
        return Q(principal=actor.principal.id) | Q(acted_for=actor.principal.id)

    @classmethod
    def readable(cls, actor: Actor) -> Q:
        """Runs whose request and SQL the actor may see."""
        oversees = actor.has_role({Role.STEWARD, Role.AUDITOR})
        overseen = Source.readable(actor, "source__") if oversees else NOTHING
        return Connector.readable(actor, "connector__") & (cls.own(actor) | overseen)

    def may_be_cancelled_by(self, actor: Actor) -> bool:
        return actor.principal.id in (self.principal_id, self.acted_for_id) or actor.has_role(MANAGERS)


class SavedQuery(Record):
    """A question to ask again. It holds no result and no rights: whoever runs it does so with their own."""

    title = models.CharField(max_length=200)
    owner = models.ForeignKey(Principal, models.PROTECT, related_name="+", editable=False, null=True)
    connector = models.ForeignKey(Connector, models.CASCADE, related_name="+")
    query = models.JSONField(help_text="The arguments of metric_query.")
    shared = models.BooleanField(default=False, help_text="The warehouse's readers can open it, filter values and all.")
    sensitivity = models.SmallIntegerField(choices=Sensitivity, default=Sensitivity.INTERNAL, editable=False)
    tables = ArrayField(models.UUIDField(), default=list, editable=False, help_text="The sources that it reads.")

    fixed_fields = {"connector"}
    secret_fields = {"query"}

    class Meta:
        ordering = ["title"]
        verbose_name_plural = "saved queries"

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return f"/explore/?saved={self.pk}"

    @classmethod
    def visibility(cls, actor: Actor) -> Q:
        """It names metrics and values, so it is for those who could run it."""
        tables = Source.objects.filter(Source.readable(actor), kind="table").order_by().values("pk")
        could_run = Q(sensitivity__lte=actor.clearance, tables__contained_by=ArraySubquery(tables))
        return Connector.readable(actor, "connector__") & (Q(owner=actor.owner.id) | (Q(shared=True) & could_run))

    def may_be_changed_by(self, actor: Actor) -> bool:
        return self._state.adding or self.owner_id == actor.principal.id or actor.has_role(MANAGERS)

    def prepare(self, actor: Actor, before: Self | None) -> None:
        if "\x00" in self.title or "\\u0000" in jsontext.dumps(self.query):
            raise ValidationError("A saved query must not contain the NUL character.")
        if before is None:
            self.owner_id = actor.principal.id
        elif before.query == self.query:
            self.sensitivity, self.tables = before.sensitivity, before.tables
            return
        try:
            query = Query.model_validate(self.query)
        except pydantic.ValidationError as error:
            found = [f"{name}: {message}" for name, message in messages_by_field(error).items()]
            raise ValidationError({"query": found}) from None
        if not hasattr(self.connector, "semantic_model"):
            raise ValidationError({"connector": "It has no semantic model."})
        statement = statements.of_metrics(actor, query, self.connector.semantic_model.name)
        self.query = query.model_dump(mode="json", exclude_defaults=True)
        self.sensitivity, self.tables = statement.sensitivity, [table.pk for table in statement.tables]
