from apps.approvals.models.absence import LONGEST_ABSENCE, Absence
from apps.approvals.models.policy import DEFAULT_EXPIRY, PER_CALLER, ApprovalPolicy, ApprovalRule, on_policy_changed
from apps.approvals.models.request import Approval, Comment, Need, Vote

__all__ = [
    "DEFAULT_EXPIRY",
    "LONGEST_ABSENCE",
    "PER_CALLER",
    "Absence",
    "Approval",
    "ApprovalPolicy",
    "ApprovalRule",
    "Comment",
    "Need",
    "Vote",
    "on_policy_changed",
]
