import re
from collections.abc import Callable
from datetime import timedelta
from typing import Any, Self, TypedDict
from uuid import UUID, uuid4

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from apps.approvals import people
from apps.approvals.people import Person
from apps.connectors.models import Connector, ToolBinding
from apps.core import durations
from apps.core.actor import STAFF, Actor, Capability, Role, Sensitivity, Surface
from apps.core.fields import AudienceListField, ConditionsField, ExactJSONField, TextListField, name_field
from apps.core.models import ALL, NOTHING, NamedRecord, Record, Scoped
from apps.identity.models import Principal
from apps.notices import sending

DEFAULT_EXPIRY = timedelta(days=3)
LONGEST_ABSENCE = timedelta(days=366)
PER_CALLER = "caller"
QUORUM_LIMITS = [MinValueValidator(1), MaxValueValidator(20)]
validate_argument = RegexValidator(r"^[\w-]+(\.[\w-]+)*\Z", "Give one argument's name, such as amount.")

on_policy_changed: list[Callable[[UUID], None]] = []
"""Each is called with the policy's id, in the transaction that changes it or one of its rules."""


def _announce_change(policy_id: UUID) -> None:
    for notify in on_policy_changed:
        notify(policy_id)


class ApprovalPolicy(NamedRecord):
    """Who decides on the calls of the tools that name it. Without one, any one approver does."""

    approvers = AudienceListField(help_text="The people among these decide. If empty, those with the approver role.")
    quorum = models.PositiveSmallIntegerField(
        default=1, validators=QUORUM_LIMITS, help_text="How many must approve. One rejection is final."
    )
    expires_after = models.DurationField(default=DEFAULT_EXPIRY)
    self_confirm = models.BooleanField(
        "a person may confirm their own agent's calls", default=False, help_text="For low-risk writes only."
    )
    unattended = models.BooleanField(
        "let calls through unattended", default=False, help_text="Those that no rule matches run at once."
    )
    bulk = models.BooleanField("allow bulk triage", default=False, help_text="Several can be decided from the queue.")
    remind_every = models.DurationField(null=True, blank=True, validators=[MinValueValidator(timedelta(minutes=1))])
    escalate_after = models.DurationField(null=True, blank=True)
    escalate_to = AudienceListField(help_text="After that time, these may decide too.")

    managed_by = {Role.ADMIN}

    class Meta(NamedRecord.Meta):
        verbose_name_plural = "approval policies"

    def prepare(self, actor: Actor, before: Self | None) -> None:
        if self.self_confirm and self.quorum > 1:
            raise ValidationError({"self_confirm": "Confirming your own agent's call needs a quorum of 1."})
        if bool(self.escalate_after) != bool(self.escalate_to):
            missing = "escalate_to" if self.escalate_after else "escalate_after"
            raise ValidationError({missing: "Escalation needs both a time and the people that it goes to."})
        if self.escalate_after and self.escalate_after >= self.expires_after:
            raise ValidationError({"escalate_after": "A request would expire before it is escalated."})

    def saved(self, actor: Actor, before: Self | None) -> None:
        _announce_change(self.pk)

    def check_removable(self) -> None:
        if binding := ToolBinding.objects.filter(approval_policy_id=self.pk).first():
            raise ValidationError(f"The tool {binding} still uses this policy.")


class ApprovalRule(Record):
    """An exception to a policy. The first rule that matches a call says who decides on it."""

    policy = models.ForeignKey(ApprovalPolicy, models.CASCADE, related_name="rules")
    name = name_field()
    place = models.PositiveSmallIntegerField(default=1, help_text="Rules are tried from the lowest place up.")
    when = ConditionsField(help_text="One on each line, such as: amount > 500. All must hold.")
    total_of = models.CharField(
        max_length=100, blank=True, validators=[validate_argument], help_text="The argument to add up, such as amount."
    )
    total_over = models.DecimalField(
        max_digits=15,
        decimal_places=2,
        null=True,
        blank=True,
        validators=[MinValueValidator(0)],
        help_text="The rule matches a call that takes the total above this.",
    )
    total_within = models.DurationField(null=True, blank=True)
    total_per = models.CharField(
        max_length=100,
        default=PER_CALLER,
        validators=[validate_argument],
        help_text="The word caller, or an argument such as order: each of its values has its own total.",
    )
    approvers = AudienceListField(help_text="If empty, the policy's.")
    quorum = models.PositiveSmallIntegerField(
        null=True, blank=True, validators=QUORUM_LIMITS, help_text="If empty, the policy's."
    )
    unattended = models.BooleanField("let the call through unattended", default=False)

    managed_by = {Role.ADMIN}
    fixed_fields = {"policy"}

    class Meta:
        ordering = ["policy_id", "place", "name"]
        constraints = [
            models.UniqueConstraint(
                fields=["policy", "name"],
                name="approval_rule_name",
                violation_error_message="The policy has a rule of that name already.",
            )
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def matches(self) -> str:
        """In words."""
        tests = list(self.when)
        if self.total_within:
            limit = re.sub(r"\.00$", "", f"{self.total_over:.2f}")
            within = durations.spell(self.total_within)
            tests.append(f"the total of {self.total_of} per {self.total_per} passes {limit} within {within}")
        return " and ".join(tests)

    def prepare(self, actor: Actor, before: Self | None) -> None:
        total = {"total_of": self.total_of or None, "total_over": self.total_over, "total_within": self.total_within}
        missing = [name for name, value in total.items() if value is None]
        if 0 < len(missing) < len(total):
            raise ValidationError({missing[0]: "A running total needs an argument, a limit and a length of time."})
        if missing and not self.when:
            raise ValidationError({"when": "Give a condition or a running total. The policy itself covers the rest."})
        if self.unattended and not missing:
            raise ValidationError({"unattended": "Put the total in a rule of its own, before the unattended one."})

    def saved(self, actor: Actor, before: Self | None) -> None:
        _announce_change(self.policy_id)

    def save(self, *args: Any, **kwargs: Any) -> None:
        self._raise_policy_version()
        super().save(*args, **kwargs)

    def delete(self, *args: Any, **kwargs: Any) -> Any:
        self._raise_policy_version()
        deleted = super().delete(*args, **kwargs)
        _announce_change(self.policy_id)
        return deleted

    def _raise_policy_version(self) -> None:
        """A policy's version covers its rules, for whoever edits it or watches it for changes."""
        ApprovalPolicy.objects.filter(pk=self.policy_id).update(version=F("version") + 1)


class Need(TypedDict):
    """So many of these people must approve."""

    approvers: list[str]
    quorum: int
    why: str


class Approval(Scoped):
    """A request for people to decide on one exact call."""

    class Status(models.TextChoices):
        PENDING = "pending", "pending"
        APPROVED = "approved", "approved"
        REJECTED = "rejected", "rejected"
        EXPIRED = "expired", "expired"
        LAPSED = "lapsed", "lapsed"

    id = models.UUIDField(primary_key=True, default=uuid4)
    created_at = models.DateTimeField("asked", auto_now_add=True)
    call_id = models.UUIDField(unique=True)
    requester = models.ForeignKey(Principal, models.PROTECT, related_name="+")
    acted_for = models.ForeignKey(Principal, models.PROTECT, null=True, related_name="+")
    via = models.TextField(choices=Surface)
    tool = models.TextField()
    definition = ExactJSONField()
    arguments = ExactJSONField()
    fingerprint = models.TextField(help_text="Of the tool's definition, its address and the arguments.")
    connector = models.ForeignKey(Connector, models.SET_NULL, null=True, related_name="+")
    sensitivity = models.SmallIntegerField(choices=Sensitivity)
    reason = models.TextField("why it was held")
    policy = models.ForeignKey(ApprovalPolicy, models.PROTECT, null=True, related_name="+")
    needs: "models.Field[list[Need], list[Need]]" = models.JSONField(default=list, help_text="All must be met.")
    approvers = TextListField(help_text="The keys of all its needs.")
    roles = TextListField(help_text="For a change to Cortex itself: a decider must have one of these too.")
    self_confirm = models.BooleanField(default=False)
    needs_person = models.BooleanField(default=False)
    shortage = models.TextField(blank=True, help_text="Why it cannot be approved as things stand.")
    summary = models.TextField(blank=True)
    context = ExactJSONField(null=True, help_text="What the binding's context tool answered.")
    context_due = models.BooleanField(default=False)
    replaces = models.OneToOneField("self", models.PROTECT, null=True, related_name="replaced_by")
    editors = ArrayField(models.UUIDField(), default=list, help_text="Those whose edits led to it.")
    traceparent = models.TextField()
    status = models.TextField(choices=Status, default=Status.PENDING)
    note = models.TextField(blank=True, help_text="Why it lapsed.")
    expires_at = models.DateTimeField("expires")
    reminded_at = models.DateTimeField("reminded", null=True)
    escalated_at = models.DateTimeField("escalated", null=True)
    settled_at = models.DateTimeField("settled", null=True)
    used_at = models.DateTimeField("used", null=True)

    class Meta:
        ordering = ["-created_at"]
        indexes = [
            models.Index(fields=["workspace", "created_at"], name="approval_by_time"),
            models.Index(fields=["expires_at"], name="approval_pending", condition=Q(status="pending")),
        ]

    def __str__(self) -> str:
        return f"{self.tool} for {self.requester.name}"

    def get_absolute_url(self) -> str:
        return f"/approvals/{self.pk}/"

    @property
    def url(self) -> str:
        return f"{settings.CORTEX_BASE_URL}{self.get_absolute_url()}"

    @property
    def quorum(self) -> int:
        return max((need["quorum"] for need in self.needs), default=1)

    @property
    def owner_id(self) -> UUID:
        return self.acted_for_id or self.requester_id

    @classmethod
    def visibility(cls, actor: Actor) -> Q:
        return ALL if actor.has_role(STAFF) else cls.readable(actor)

    @classmethod
    def readable(cls, actor: Actor) -> Q:
        """Requests whose arguments the actor may see."""
        own = Q(requester=actor.principal.id) | Q(acted_for=actor.principal.id)
        overseen = Connector.readable(actor, "connector__") & Q(sensitivity__lte=actor.clearance)
        return own | cls._addressed_to(actor) | (overseen if actor.has_role({Role.STEWARD, Role.AUDITOR}) else NOTHING)

    @classmethod
    def decidable(cls, actor: Actor) -> Q:
        """Requests on which the actor's word counts. `Roster` answers the same from the request's side."""
        return cls._addressed_to(actor) & ~Q(editors__contains=[actor.principal.id])

    @staticmethod
    def _addressed_to(actor: Actor) -> Q:
        if actor.is_agent:
            return NOTHING
        me = Person.of(actor.principal)
        away = Absence.present().filter(delegate=me.id).values("principal")
        called = Q(approvers__overlap=sorted(me.keys)) | Q(self_confirm=True, acted_for=me.id)
        for absent in people.find(actor.workspace_id, Q(pk__in=away)):
            theirs = Q(approvers__overlap=sorted(absent.keys)) & ~Q(editors__contains=[absent.id])
            arrangers = away.filter(principal=absent.id).exclude(arranged_by=None).values("arranged_by")
            theirs &= ~Q(requester__in=arrangers) & (Q(acted_for=None) | ~Q(acted_for__in=arrangers))
            called |= theirs & _fit(absent) & _not_asked_by(absent)
        another = _not_asked_by(me) | Q(self_confirm=True, acted_for=me.id)
        return called & another & _fit(me) & (ALL if Capability.ADMIN in actor.scopes else Q(roles=[]))


def _fit(person: Person) -> Q:
    cleared = Q(connector=None) | Q(connector__sensitivity__lte=person.clearance)
    entitled = Q(roles=[]) | Q(roles__overlap=sorted(person.keys))
    return cleared & entitled & Q(sensitivity__lte=person.clearance)


def _not_asked_by(person: Person) -> Q:
    return ~Q(requester=person.id) & (Q(acted_for=None) | ~Q(acted_for=person.id))


class Vote(Scoped):
    class Decision(models.TextChoices):
        APPROVE = "approve", "approved"
        REJECT = "reject", "rejected"

    approval = models.ForeignKey(Approval, models.CASCADE, related_name="votes", db_index=False)
    approver = models.ForeignKey(Principal, models.PROTECT, related_name="+")
    on_behalf_of = models.ForeignKey(Principal, models.PROTECT, null=True, related_name="+")
    decision = models.TextField(choices=Decision)
    comment = models.TextField(blank=True)
    at = models.DateTimeField(auto_now_add=True)

    is_part = True

    class Meta:
        ordering = ["at"]
        constraints = [models.UniqueConstraint(fields=["approval", "approver"], name="vote_once")]


class Comment(Scoped):
    approval = models.ForeignKey(Approval, models.CASCADE, related_name="comments")
    author = models.ForeignKey(Principal, models.PROTECT, related_name="+")
    text = models.TextField()
    at = models.DateTimeField(auto_now_add=True)

    is_part = True

    class Meta:
        ordering = ["at"]


class Absence(Record):
    """While a person is away, their delegate may decide in their place."""

    principal = models.ForeignKey(Principal, models.PROTECT, related_name="+")
    delegate = models.ForeignKey(Principal, models.PROTECT, related_name="+")
    arranged_by = models.UUIDField(null=True, editable=False, help_text="It does not count on this person's requests.")
    starts_at = models.DateTimeField("from", default=timezone.now)
    ends_at = models.DateTimeField("until")

    is_part = True
    managed_by = {Role.ADMIN}
    fixed_fields = {"principal", "delegate", "starts_at"}

    class Meta:
        ordering = ["-starts_at"]

    def __str__(self) -> str:
        return f"{self.delegate} for {self.principal}"

    @classmethod
    def present(cls) -> "models.QuerySet[Absence]":
        now = timezone.now()
        return Absence.objects.filter(starts_at__lte=now, ends_at__gt=now)

    @classmethod
    def visibility(cls, actor: Actor) -> Q:
        return ALL if actor.has_role(STAFF) else Q(principal=actor.principal.id) | Q(delegate=actor.principal.id)

    def may_be_changed_by(self, actor: Actor) -> bool:
        return self.principal_id == actor.principal.id or super().may_be_changed_by(actor)

    def prepare(self, actor: Actor, before: Self | None) -> None:
        if {self.principal.kind, self.delegate.kind} != {Principal.Kind.USER}:
            raise ValidationError({"delegate": "Only a person can stand in, and only for a person."})
        if self.delegate_id in (self.principal_id, actor.principal.id):
            raise ValidationError({"delegate": "Name someone else."})
        if self.ends_at <= (self.starts_at if before else max(self.starts_at, timezone.now())):
            raise ValidationError({"ends_at": "This must be in the future, and after the start."})
        if self.ends_at - self.starts_at > LONGEST_ABSENCE:
            raise ValidationError({"ends_at": "An absence lasts a year at most."})
        if self.principal_id != actor.principal.id:
            if before and before.arranged_by not in (None, actor.principal.id) and self.ends_at > before.ends_at:
                raise ValidationError({"ends_at": "Another admin arranged this absence. Add a new one to extend it."})
            self.arranged_by = self.arranged_by or actor.principal.id

    def saved(self, actor: Actor, before: Self | None) -> None:
        if self.principal_id != actor.principal.id:
            subject = f"{actor.principal.name} has arranged for {self.delegate} to decide in your place"
            sending.notify(self.workspace_id, [self.principal_id], "absence.arranged", subject, "/away/")
