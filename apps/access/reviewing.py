"""An access review: every grant is kept or revoked, by someone, at some time."""

from collections import defaultdict
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from apps.access import admins, usage
from apps.access.models import Review, ReviewItem
from apps.core.actor import EVERYONE, Actor, Surface
from apps.core.errors import Conflict, NotFound
from apps.grants.models import Grant
from apps.identity import actors
from apps.identity.models import Membership, Principal
from apps.ledger import changes
from apps.ledger.recording import Entry

Status = ReviewItem.Status


@transaction.atomic
def start(actor: Actor, name: str) -> Review:
    review = Review.objects.create(workspace_id=actor.workspace_id, opened_by_id=actor.principal.id, name=name)
    grants = list(Grant.objects.filter(workspace_id=actor.workspace_id))
    used, holders = usage.of(actor.workspace_id, grants), _holders(actor.workspace_id)
    items = []
    names: dict[str, Any] = {}
    for grant in grants:
        item = ReviewItem(workspace_id=actor.workspace_id, review=review, grant_id=grant.pk)
        item.calls, item.last_used_at = used[grant.pk].calls if grant.allow else None, used[grant.pk].last_at
        items.append(_describe(item, grant, holders, names))
    ReviewItem.objects.bulk_create(items, batch_size=1000)
    Entry(actor, "access_review.opened", {"name": name, "grants": len(items)}, review.pk).record()
    return review


def items_of(review: Review) -> list[ReviewItem]:
    """While the review is open, a grant that has been edited shows as it is now, and its decision is void."""
    items = list(review.items.select_related("decided_by", "seconded_by"))
    if review.settled_at is None:
        grants = Grant.objects.filter(workspace_id=review.workspace_id).in_bulk()
        holders = _holders(review.workspace_id)
        for item in items:
            _bring_up_to_date(item, grants.get(item.grant_id), holders)
    return items


@transaction.atomic
def decide(actor: Actor, item_id: UUID, version: int, keep: bool, comment: str) -> ReviewItem:
    """`version` is that of the grant as the reviewer saw it."""
    found = ReviewItem.objects.visible_to(actor).filter(pk=item_id).values_list("review", flat=True).first()
    if found is None:
        raise NotFound("There is no such item of a review, or you may not see it.")
    review = _still_open(actor, found)
    item = review.items.get(pk=item_id)
    grant = Grant.objects.select_for_update(no_key=True).filter(pk=item.grant_id).first()
    if grant is None:
        raise Conflict(f"The grant {item.grant} no longer exists.")
    if grant.version != version:
        raise Conflict(f"The grant {grant} has been edited since you saw it. Look at it again.")
    _bring_up_to_date(item, grant, _holders(actor.workspace_id))
    me = actor.principal.id
    if not keep:
        changes.delete(actor, grant)
        item.status, item.decided_by_id, item.seconded_by_id = Status.REVOKED, me, None
    elif item.status == Status.KEPT:
        return item
    elif item.status == Status.KEPT_BY_HOLDER and item.decided_by_id != me:
        item.status, item.seconded_by_id = Status.KEPT, me
    else:
        item.status, item.decided_by_id = Status.KEPT_BY_HOLDER if _needs_another(actor, grant) else Status.KEPT, me
    item.decided_at, item.comment = timezone.now(), comment or item.comment
    item.save()
    told = {"name": item.grant, "review": review.name, "version": version, "note": comment}
    Entry(actor, f"access_review.{item.status}", told, review.pk).record()
    return item


@transaction.atomic
def close(actor: Actor, review_id: UUID) -> Review:
    """Whatever is undecided stays so, on the record."""
    review = _still_open(actor, review_id)
    stored = dict(review.items.values_list("pk", "status"))
    items = items_of(review)
    for item in items:
        if item.status != stored[item.pk] or item.status == Status.CHANGED:
            item.save()
    review.settled_at, review.settled_by_id = timezone.now(), actor.principal.id
    review.save()
    undecided = sum(not item.is_settled for item in items)
    Entry(actor, "access_review.closed", {"name": review.name, "undecided": undecided}, review.pk).record()
    return review


def _still_open(actor: Actor, review_id: UUID) -> Review:
    changes.take_turn(actor)
    review = Review.objects.visible_to(actor).select_for_update().filter(pk=review_id).first()
    if review is None:
        raise NotFound("There is no such access review, or you may not see it.")
    if review.settled_at:
        raise Conflict(f"The review {review} is closed.")
    return review


def _needs_another(actor: Actor, grant: Grant) -> bool:
    if not grant.allow or not admins.are_several(actor.workspace_id):
        return False
    own = admins.in_the_hands_of(actor.principal.id)
    return any(grant.to in actors.as_if_active(principal, Surface.WEB).principal.keys for principal in own)


def _bring_up_to_date(item: ReviewItem, grant: Grant | None, holders: dict[str, list[str]]) -> None:
    if item.status == Status.REVOKED or (grant and grant.version == item.grant_version):
        if grant and not item.is_settled:
            item.holders = holders[grant.to]
        return
    item.status = Status.CHANGED if grant else Status.REMOVED
    item.decided_by, item.seconded_by, item.decided_at, item.comment = None, None, None, ""
    if grant:
        _describe(item, grant, holders)


def _describe(
    item: ReviewItem, grant: Grant, holders: dict[str, list[str]], names: dict[str, Any] | None = None
) -> ReviewItem:
    item.grant, item.grant_version, item.holders = grant.name, grant.version, holders[grant.to]
    fields: Any = grant._meta
    settings = {
        name: value for name, value in changes.settings_of(grant, names).items() if name != "name" and value != 0
    }
    item.terms = {str(fields.get_field(name).verbose_name): value for name, value in settings.items()}
    return item


def _holders(workspace_id: UUID) -> dict[str, list[str]]:
    """Names by audience key."""
    holders = defaultdict(list, {EVERYONE: [EVERYONE]})
    for principal in Principal.objects.filter(workspace_id=workspace_id).only("name"):
        holders[principal.key].append(principal.name)
    memberships = Membership.objects.filter(workspace_id=workspace_id).order_by("principal__name")
    for group_id, name in memberships.values_list("group_id", "principal__name"):
        holders[f"group:{group_id}"].append(name)
    return holders
