from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.access import exporting, reviewing
from apps.access.models import AccessRequest, Proposal, Review, ReviewItem
from apps.web.serializers import ScopedSerializer
from apps.web.viewsets import ScopedViewSet

COMMON = ["id", "status", "url", "opened_by", "created_at", "settled_by", "settled_at"]


class MatterSerializer(ScopedSerializer):
    url = serializers.CharField(read_only=True)
    status = serializers.CharField(read_only=True)


class ProposalSerializer(MatterSerializer):
    class Meta:
        model = Proposal
        fields = [*COMMON, "summary", "gains", "differences", "comment", "expires_at"]


class AccessRequestSerializer(MatterSerializer):
    class Meta:
        model = AccessRequest
        fields = [*COMMON, "principal", "tool", "reason", "comment", "granted_until"]


class AccessReviewSerializer(MatterSerializer):
    class Meta:
        model = Review
        fields = [*COMMON, "name"]


class ReviewItemSerializer(ScopedSerializer):
    unused = serializers.BooleanField(read_only=True)

    class Meta:
        model = ReviewItem
        fields = [
            *["id", "grant", "grant_version", "terms", "holders", "calls", "last_used_at", "unused"],
            *["status", "decided_by", "seconded_by", "decided_at", "comment"],
        ]


class Proposals(ScopedViewSet):
    """Decide with the tool `proposal_decide`."""

    queryset = Proposal.objects.select_related("opened_by", "settled_by")
    serializer_class = ProposalSerializer
    filterset_fields = ["status"]


class AccessRequests(ScopedViewSet):
    """Ask with the tool `access_request`, and decide with `access_request_decide`."""

    queryset = AccessRequest.objects.select_related("opened_by", "settled_by", "principal")
    serializer_class = AccessRequestSerializer
    filterset_fields = ["status", "tool", "principal__name"]


class AccessReviews(ScopedViewSet):
    """Work on one with the tools `access_review_start`, `access_review_decide` and `access_review_close`."""

    queryset = Review.objects.select_related("opened_by", "settled_by")
    serializer_class = AccessReviewSerializer
    filterset_fields = ["name"]

    @extend_schema(responses=ReviewItemSerializer(many=True), filters=False)
    @action(detail=True, pagination_class=None)
    def items(self, request: Request, pk: str) -> Response:
        """Every grant under review, with its use and the decision on it."""
        return Response(ReviewItemSerializer(reviewing.items_of(self.get_object()), many=True).data)

    @extend_schema(responses={(200, "text/csv"): str})
    @action(detail=True)
    def export(self, request: Request, pk: str) -> HttpResponse:
        """The same as CSV."""
        return exporting.as_csv(self.get_object())


RESOURCES = {"proposals": Proposals, "access-requests": AccessRequests, "access-reviews": AccessReviews}
