from apps.core import concerns
from apps.ledger.recording import PHRASES
from apps.metrics import models
from apps.metrics.governance import drift
from apps.sources import publishing

PHRASES |= {
    "semantic_model.drafted": "drafted a version of the model {name}",
    "semantic_model.approved": "approved a version of the model {name}",
    "semantic_model.discarded": "discarded the draft of the model {name}",
    "semantic_model.broken": "found that a change of schema breaks the model {name}",
    "semantic_model.mended": "found the model {name} mended",
}

publishing.subscribers.insert(0, drift)  # ahead of search, which then embeds the metrics in the same sync
models.on_approved.append(drift.take_effect)
concerns.finders.append(drift.concerns)
