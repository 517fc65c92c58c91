"""What rules by path let a principal read. They are compared as written, since they also govern files yet to come."""

from collections.abc import Iterator
from typing import Any

from apps.connectors.models import Connector
from apps.core.actor import Actor

Verdicts = dict[tuple[str, str], dict[Any, bool]]
"""By connector and term: whether each layer that sets the term lets the principal in."""


def verdicts(actor: Actor) -> Verdicts:
    found: Verdicts = {}
    for connector in Connector.objects.filter(workspace=actor.workspace_id).prefetch_related("source_rules"):
        readers = found[connector.name, "readers"] = {None: actor.is_among(connector.readers)}
        cleared = found[connector.name, "sensitivity"] = {None: connector.sensitivity <= actor.clearance}
        for rule in connector.source_rules.all():
            layer: Any = (rule.pk, rule.pattern, rule.priority)
            if not rule.inherits_readers:
                readers[layer] = actor.is_among(rule.readers)
            if rule.sensitivity is not None:
                cleared[layer] = rule.sensitivity <= actor.clearance
    return found


def gains(old: Verdicts, new: Verdicts) -> Iterator[str]:
    """A path can open only if a layer no longer bars it while another admits, or newly admits while another barred."""
    ruled = {name for layers in (old, new) for (name, _), verdict in layers.items() if len(verdict) > 1}
    opened = set()
    for (name, term), now in new.items():
        was = old.get((name, term), {None: False})
        unbarred = any(not admits and now.get(layer) is not False for layer, admits in was.items())
        admitted = any(admits and not was.get(layer) for layer, admits in now.items())
        if name in ruled and ((unbarred and any(now.values())) or (admitted and not all(was.values()))):
            opened.add(name)
    yield from (f"read more sources of {name}" for name in sorted(opened))
