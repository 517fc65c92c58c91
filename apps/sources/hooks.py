from apps.ledger.recording import PHRASES

PHRASES |= {
    "sources.published": "took in documents from {name}",
    "sources.removed": "removed documents of {name}",
}
