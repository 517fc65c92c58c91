"""Short ways to put the shop's refund under a policy, and to look at what comes of it."""


def under_policy(company, binding=None, **policy):
    company.arrange(
        approval_policies=[{"name": "refunds", **policy}],
        connectors=[{"name": "shop", "tools": {"refund": {"approval_policy": "refunds", **(binding or {})}}}],
    )


def queue(company, who):
    return [row["id"] for row in company.listed(who, "approvals", awaiting_me="true")]


def request_of(company, held, who="steward"):
    return company.rest(who, "GET", f"approvals/{held['approval_id']}/").raise_for_status().json()


def topics(company, who):
    return [notice["topic"] for notice in reversed(company.listed(who, "notices"))]
