import csv

from apps.grants.models import Grant
from tests.support.company import code


def start(company):
    opened = company.call("auditor", "access_review_start", name="Spring").raise_for_status().json()
    return opened["review_id"]


def items(company, review):
    return {item["grant"]: item for item in company.rest("auditor", "GET", f"access-reviews/{review}/items/").json()}


def decide(company, item, decision="keep", who="admin", **more):
    seen = {"item_id": item["id"], "grant_version": item["grant_version"]}
    return company.call(who, "access_review_decide", decision=decision, **seen, **more)


def test_a_review_shows_who_holds_each_grant_and_which_are_unused(shop):
    shop.apply(grants=[{"name": "no", "to": "group:finance", "deny": ["refund"]}])
    shop.call("bot", "shop_lookup", order="A-1\x00")
    shop.search("intern", "leave")
    shop.call("intern", "shop_lookup", grants=["shop-analyst"])
    shop.rest("admin", "PATCH", f"grants/{shop.get(Grant, name='shop-bot').pk}/", {"name": "renamed"})

    found = items(shop, start(shop))
    assert [(found[name]["calls"], found[name]["unused"]) for name in ("renamed", "shop-analyst", "no")] == [
        (1, False),
        (0, True),
        (None, False),
    ]
    assert found["members"]["calls"] == 1
    assert found["no"]["holders"] == ["analyst", "bot", "deputy", "lead", "steward"]


def test_revoking_removes_the_grant_and_a_closed_review_stands(shop):
    review = start(shop)
    found = items(shop, review)
    assert code(decide(shop, found["shop-bot"], "revoke", "auditor")) == "denied"
    decide(shop, found["shop-bot"], "revoke").raise_for_status()
    decide(shop, found["members"]).raise_for_status()
    assert code(shop.call("bot", "shop_lookup", order="A-1")) == "denied"

    assert shop.call("admin", "access_review_close", review_id=review).json()["undecided"] == 1
    shop.apply(grants=[{"name": "members", "allow": ["search"]}])
    assert code(decide(shop, found["shop-analyst"])) == "conflict"
    assert {name: (item["status"], item["decided_by"]) for name, item in items(shop, review).items()} == {
        "members": ("kept", "admin"),
        "shop-analyst": ("undecided", None),
        "shop-bot": ("revoked", "admin"),
    }


def test_an_edited_grant_must_be_looked_at_again(shop):
    review = start(shop)
    seen = items(shop, review)["shop-bot"]
    decide(shop, seen).raise_for_status()
    shop.apply(grants=[{"name": "shop-bot", "to": "everyone"}])

    again = items(shop, review)["shop-bot"]
    assert (again["status"], again["decided_by"], again["terms"]["to"]) == ("changed", None, "everyone")
    assert code(decide(shop, seen)) == "conflict"
    assert decide(shop, again).json()["status"] == "kept"


def test_nobody_keeps_their_own_access_or_lifts_their_own_deny_alone(pair):
    pair.apply(grants=[{"name": "no", "to": "user:admin", "deny": ["refund"]}])
    review = start(pair)
    found = items(pair, review)
    statuses = [decide(pair, found["members"], who=who).json()["status"] for who in ("admin", "admin", "second")]
    assert statuses == ["kept_by_holder", "kept_by_holder", "kept"]
    assert decide(pair, found["no"], "revoke").status_code == 202
    assert items(pair, review)["no"]["status"] == "undecided"


def test_the_export_holds_no_formula(shop):
    shop.apply(grants=[{"name": "shop-bot", "allow": ["@SUM(1)"]}])
    review = start(shop)
    decide(shop, items(shop, review)["shop-bot"], comment='=1+1,"é"\nnext')

    text = shop.rest("auditor", "GET", f"access-reviews/{review}/export/").content.decode("utf-8-sig")
    row = list(csv.DictReader(text.splitlines(keepends=True)))[-1]
    assert (row["allow"], row["decision"], row["comment"]) == ("'@SUM(1)", "kept", '\'=1+1,"é"\nnext')
    assert code(shop.rest("lead", "GET", f"access-reviews/{review}/export/")) == "not_found"
