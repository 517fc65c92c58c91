from apps.access.models import AccessRequest, Proposal, ReviewItem

NAMES_NO_RECORD = {"access_review_start"}


def arguments(demo):
    item = demo.all(ReviewItem).first()
    return {
        "proposal_decide": {"proposal_id": str(demo.all(Proposal).first().pk), "decision": "approve"},
        "access_request": {"tool_name": "desk_lookup", "principal": "demo-bot", "reason": "To look."},
        "access_request_decide": {"request_id": str(demo.all(AccessRequest).first().pk), "decision": "grant"},
        "access_review_start": {"name": "Spring"},
        "access_review_decide": {"item_id": str(item.pk), "grant_version": 1, "decision": "revoke"},
        "access_review_close": {"review_id": str(item.review_id)},
        "grant_simulate": {"name": "bot-desk", "delete": True},
        "connector_grant": {"connector": "desk", "name": "mine", "to": "everyone", "allow": ["*"]},
    }
