from apps.ledger.recording import PHRASES

PHRASES |= {
    "ledger.erased": "erased the payloads of some events",
    "ledger.dropped": "dropped old events",
}
