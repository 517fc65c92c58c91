from typing import Any

import django_filters
from django.db.models import QuerySet
from rest_framework import serializers

from apps.approvals import deciding
from apps.approvals.models import Approval, ApprovalPolicy, Vote
from apps.web.sections import Section
from apps.web.serializers import BOOKKEEPING, RecordSerializer, ScopedSerializer
from apps.web.viewsets import ArgumentsViewSet, RecordViewSet


class PolicySerializer(RecordSerializer):
    class Meta:
        model = ApprovalPolicy
        fields = ["name", "approvers", "quorum", "expires_after", "self_confirm", *BOOKKEEPING]


class VoteSerializer(ScopedSerializer):
    class Meta:
        model = Vote
        fields = ["approver", "decision", "comment", "at"]


class ApprovalSerializer(ScopedSerializer):
    url = serializers.CharField(read_only=True)
    quorum = serializers.IntegerField(read_only=True)
    votes = VoteSerializer(many=True, read_only=True, allow_null=True)
    private_fields = ["arguments", "votes"]

    class Meta:
        model = Approval
        fields = [
            *["id", "call_id", "status", "url", "tool", "arguments", "requester", "acted_for", "connector"],
            *[
                "sensitivity",
                "reason",
                "policy",
                "quorum",
                "votes",
                "note",
                "created_at",
                "expires_at",
                "settled_at",
            ],
        ]


class ApprovalFilter(django_filters.FilterSet):
    awaiting_me = django_filters.BooleanFilter(method="in_my_queue")

    class Meta:
        model = Approval
        fields = ["status", "tool", "requester__name"]

    def in_my_queue(self, rows: QuerySet[Approval], name: str, wanted: Any) -> QuerySet[Approval]:
        return (rows.filter if wanted else rows.exclude)(pk__in=deciding.awaiting(self.request.auth))


class Policies(RecordViewSet):
    queryset = ApprovalPolicy.objects.all()
    serializer_class = PolicySerializer
    filterset_fields = ["name"]


class Approvals(ArgumentsViewSet):
    """Decide with the tool `approval_decide`."""

    queryset = Approval.objects.select_related("requester", "acted_for", "connector", "policy").prefetch_related(
        "votes__approver"
    )
    serializer_class = ApprovalSerializer
    filterset_class = ApprovalFilter


RESOURCES = {"approval-policies": Policies, "approvals": Approvals}
SECTIONS = [Section(40, "approval_policies", PolicySerializer)]
