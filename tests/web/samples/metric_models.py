from apps.metrics.models import ModelVersion

NAMES_NO_RECORD = {"metric_catalog"}


def arguments(demo):
    return {
        "metric_catalog": {},
        "metric_model_start": {"connector": "warehouse"},
        "metric_model_decide": {"version_id": str(demo.get(ModelVersion, state="draft").pk), "decision": "approve"},
    }
