"""The support bot proposes who owns an account, which waits for a person."""

from apps.graph import store
from apps.graph.claims import Claim, Thing
from apps.graph.extraction import running
from apps.graph.models import Method
from apps.sources.models import SourceVersion
from cortex.demo.stage import BOT, Stage

EVIDENCE = "Tobias Wrenfield will probably look after Larkmoor Scouts from the spring."


def play(stage: Stage) -> None:
    for connector_id in running.behind(stage.workspace.pk):
        running.catch_up(connector_id, lambda done, total: None)
    version = SourceVersion.objects.filter(workspace=stage.workspace, source__external_id="trade-accounts.md")[0]
    start = version.text.index(EVIDENCE)
    customer, person = Thing("customer", "Larkmoor Scouts"), Thing("person", "Tobias Wrenfield")
    claim = Claim(customer, "owned_by", person, start, start + len(EVIDENCE), Method.MODEL, 0.6)
    store.add(stage.actor(BOT), version, claim)
