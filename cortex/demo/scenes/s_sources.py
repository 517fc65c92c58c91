"""A weekly table has not been renewed, so its owner is told and the health report names it."""

from datetime import timedelta

from django.utils import timezone

from apps.core.actor import Actor
from apps.identity.models import Group, Principal
from apps.sources import artifacts, reporting, watching
from apps.sources.models import Source, SourceVersion
from cortex.demo.stage import Stage

RATES = "Exchange rates for supplier invoices\n\nOne euro is 1.09 dollars. One pound is 1.27 dollars.\n"


def play(stage: Stage) -> None:
    workspace_id = stage.workspace.pk
    terms = {
        "owner": Principal.objects.get(workspace=workspace_id, name="demo-admin"),
        "freshness_sla": timedelta(days=7),
        "domain": "finance",
        "limitations": "Mid-market rates, without the bank's fee.",
    }
    readers = [f"group:{Group.objects.get(workspace=workspace_id, name='finance').pk}"]
    system, path = Actor.system(workspace_id), "reports/exchange-rates.txt"
    rates = artifacts.keep(system, path, "Exchange rates", RATES, "report", readers=readers, terms=terms)
    # The demo cannot wait for a week to pass.
    made_at = timezone.now() - timedelta(days=12)
    Source.objects.filter(pk=rates.source_id).update(observed_at=made_at)
    SourceVersion.objects.filter(pk=rates.pk).update(observed_at=made_at)
    watching.watch(workspace_id)
    reporting.report(workspace_id)
