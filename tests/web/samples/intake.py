from apps.adapters.models import Sync


def arguments(demo):
    return {
        "sync_confirm_removal": {"sync_id": str(demo.all(Sync).first().pk)},
        "note_write": {"library": "library", "title": "Tents", "text": "Dry them before packing."},
    }
