from apps.access import widening
from apps.ledger import changes
from apps.ledger.recording import PHRASES

PHRASES |= {
    "proposal.opened": "proposed to {name}",
    "proposal.approved": "approved the proposal to {name}",
    "proposal.rejected": "rejected the proposal to {name}",
    "proposal.expired": "closed the expired proposal to {name}",
    "proposal.lapsed": "could not apply the proposal to {name}",
    "access_request.opened": "asked for {name}",
    "access_request.granted": "granted {name}",
    "access_request.declined": "declined {name}",
    "access_review.opened": "opened the access review {name}",
    "access_review.kept": "kept the grant {name} in a review",
    "access_review.kept_by_holder": "would keep the grant {name}, which needs another admin",
    "access_review.revoked": "revoked the grant {name} in a review",
    "access_review.closed": "closed the access review {name}",
}

changes.guards.append(widening.guard)
