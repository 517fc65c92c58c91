"""A connector's tool as the gate sees it: fixed, and ready to decide on and call without the database."""

import asyncio
import logging
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any
from uuid import UUID

import jsonschema_rs

from apps.connectors import backoff, credentials, health
from apps.connectors.kinds import Answer, Invocation, Kind, Link
from apps.connectors.models import Connector, ToolBinding
from apps.core import jsontext
from apps.core.actor import Actor, Capability
from apps.core.concurrency import in_thread
from apps.core.errors import (
    CortexError,
    Denied,
    Invalid,
    OutcomeUnknown,
    RateLimited,
    Timeout,
    UpstreamAuth,
    UpstreamDown,
)
from apps.core.registry import Tool

logger = logging.getLogger(__name__)

MOST_ERRORS = 10
WITHHELD = {
    "invalid": "The upstream's definition of this tool is not valid.",
    "missing": "The upstream does not offer this tool.",
    "new": "The tool is new and waits for review.",
    "changed": "The tool has changed upstream and waits for review.",
    "disabled": "The tool is disabled.",
}


@dataclass(frozen=True, kw_only=True)
class BoundTool(Tool):
    kind: Kind
    link: Link
    readers: frozenset[str]
    upstream_name: str
    upstream: dict[str, Any]
    idempotent: bool
    timeout_seconds: int
    ceiling: int
    summary: str
    context_tool: str
    """By its upstream name."""
    context_arguments: tuple[str, ...]
    backoff_until: float
    """As it was known when the tools were loaded."""
    withheld: str | None
    """Why nobody may call it at present."""

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, self.upstream_name)

    @cached_property
    def definition(self) -> dict[str, Any]:
        # The upstream's own hints prove nothing, so clients get what the connector's owner decided.
        hints = {"readOnlyHint": self.capability == Capability.READ, "idempotentHint": self.idempotent}
        definition = {**self.upstream, "name": self.name, "annotations": hints}
        if self.capability != Capability.READ or self.approval_policy_id:
            definition.pop("outputSchema", None)  # a client would reject the answer that the call is held
        return definition

    @cached_property
    def fingerprint(self) -> str:
        return jsontext.fingerprint(
            [str(self.connector_id), self.link.config.address, self.upstream, str(self.approval_policy_id)]
        )

    @cached_property
    def _validator(self) -> jsonschema_rs.Validator:
        return compile_schema(self.upstream["inputSchema"])

    def validate(self, arguments: dict[str, Any]) -> dict[str, Any]:
        require_valid(self._validator, arguments)
        return arguments

    def withheld_from(self, actor: Actor) -> str | None:
        """Why the actor cannot call it at present, whatever it has been granted."""
        return self.withheld or credentials.missing_for(self.link, actor)

    def identity_for(self, actor: Actor) -> str | None:
        """Who the upstream takes the actor to be."""
        return credentials.identity_for(self.link, actor)

    async def invoke(self, actor: Actor, arguments: dict[str, Any], effect_key: str | None = None) -> Answer:
        """Whatever goes wrong is a `CortexError`, so that every call that has started gets its outcome."""
        try:
            return await self._invoke(actor, arguments, effect_key)
        except (UpstreamDown, UpstreamAuth):
            raise  # whoever raised it knows whether the system was reached
        except CortexError as error:
            error.concerns_one_call = True
            raise
        except Exception:
            logger.exception("The call to %s failed unexpectedly.", self.name)
            failure = OutcomeUnknown if effect_key else UpstreamDown
            raise failure(
                f"Cortex met a fault in calling {self.link.name}. Its log has the cause."
            ).of_one_call() from None

    async def _invoke(self, actor: Actor, arguments: dict[str, Any], effect_key: str | None) -> Answer:
        link, holder = self.link, credentials.holder_for(self.link, actor)
        seconds = backoff.remaining(link, holder, self.backoff_until)
        if seconds > (self.timeout_seconds / 2 if effect_key else 0):
            raise backoff.refusal(link.name, seconds)
        try:
            async with asyncio.timeout(self.timeout_seconds):
                if seconds:
                    await asyncio.sleep(seconds)  # rather than waste an approval
                return await self.kind.driver.call_tool(link, Invocation(actor, self.upstream, arguments, effect_key))
        except RateLimited as limit:
            seconds = backoff.begin(link, holder, limit)
            if not link.is_personal:
                await in_thread(health.note_rate_limit, link.connector_id, seconds)
            raise backoff.refusal(link.name, seconds) from None
        except UpstreamAuth as refusal:
            if refusal.concerns_one_call:  # the credential is good, but not for this
                raise
            await credentials.distrust(link, actor)
            if link.is_personal:  # one person's trouble says nothing of the connector's health
                raise Denied(f"{refusal.detail} Link your account again at {credentials.accounts_url()}") from None
            await in_thread(health.note_refusal, link.connector_id)
            raise
        except TimeoutError:
            raise Timeout(f"{self.link.name} did not answer within {self.timeout_seconds} s.") from None


def compile_schema(schema: Any) -> jsonschema_rs.Validator:
    """Offline, since a `$ref` in an outside schema must not make Cortex fetch anything."""
    return jsonschema_rs.validator_for(schema, offline=True)


def require_valid(validator: jsonschema_rs.Validator, value: Any, *within: str) -> None:
    """Raises `Invalid`, by field. `within` leads each field's path."""
    if not validator.is_valid(value):
        errors: dict[str, list[str]] = {}
        for error in islice(validator.iter_errors(value), MOST_ERRORS):
            path = ".".join([*within, *map(str, error.instance_path)])
            errors.setdefault(path, []).append(f"{error.message[:300]}.")
        raise Invalid.from_fields(errors)


def load_tools(workspace_id: UUID) -> list[BoundTool]:
    connectors = Connector.objects.filter(workspace_id=workspace_id).select_related("secret")
    shared = {connector.pk: (connector, connector.link, frozenset(connector.readers)) for connector in connectors}
    bindings = list(ToolBinding.objects.filter(connector__in=list(shared)))
    reads = {(tool.connector_id, tool.upstream_name) for tool in bindings if tool.capability == Capability.READ}
    for binding in bindings:
        if (binding.connector_id, binding.context_tool) not in reads:
            binding.context_tool = ""  # Cortex runs it unasked, so only while it is a read
    return [_bind(binding, *shared[binding.connector_id]) for binding in bindings]


def _bind(binding: ToolBinding, connector: Connector, link: Link, readers: frozenset[str]) -> BoundTool:
    return BoundTool(
        name=binding.name,
        capability=binding.capability,
        sensitivity=max(connector.sensitivity, binding.sensitivity or 0),
        connector_id=connector.pk,
        approval_policy_id=binding.approval_policy_id,
        kind=connector.kind,
        link=link,
        readers=readers,
        upstream_name=binding.upstream_name,
        upstream=binding.definition,
        idempotent=binding.idempotent,
        timeout_seconds=binding.timeout_seconds,
        ceiling=connector.sensitivity if connector.ceiling is None else connector.ceiling,
        summary=binding.summary,
        context_tool=binding.context_tool,
        context_arguments=tuple(binding.context_arguments),
        backoff_until=connector.backoff_until.timestamp() if connector.backoff_until else 0,
        withheld=_switched_off(connector, binding) or WITHHELD.get(binding.status),
    )


def _switched_off(connector: Connector, binding: ToolBinding) -> str | None:
    if not connector.enabled:
        return f"{connector.name} is switched off."
    if binding.capability == Capability.READ:
        return None if connector.reads_enabled else f"Reads from {connector.name} are switched off."
    return None if connector.writes_enabled else f"Writes to {connector.name} are switched off."
