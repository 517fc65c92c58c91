"""Keeps what a saved query asks of its readers in step with the model."""

from uuid import uuid5

from apps.adapters.warehouses.tables import full_name
from apps.core.actor import Actor, Sensitivity
from apps.core.errors import CortexError
from apps.metrics import planning
from apps.metrics.models import ModelVersion
from apps.queries import statements
from apps.queries.models import SavedQuery


def rate_again(actor: Actor, version: ModelVersion) -> None:
    """One that the new version cannot answer counts as restricted, since nothing says any more what it names."""
    connector, settings = version.semantic_model.connector, version.semantic_model.settings
    queries = list(SavedQuery.objects.filter(connector=connector))
    if not queries:
        return
    model, cleared = version.prepared(), planning.Caller(clearance=Sensitivity.RESTRICTED)
    validator = statements.validator_for(model, connector.pk, settings.dialect, settings.home_schema, settings.database)
    for saved in queries:
        try:
            plan = planning.plan(model, planning.Query.model_validate(saved.query), cleared, settings.dialect)
            saved.tables = [uuid5(connector.pk, full_name(*name)) for name in validator.check(plan).tables]
            saved.sensitivity = max(plan.sensitivity, connector.sensitivity)
        except CortexError:
            saved.sensitivity = Sensitivity.RESTRICTED
    SavedQuery.objects.bulk_update(queries, ["sensitivity", "tables"], batch_size=500)
