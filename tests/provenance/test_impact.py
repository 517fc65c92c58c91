from apps.sources.models import Source
from tests.support.company import code
from tests.support.evidence import ask_naming, derive, read, source_of, version_of


def impact(company, who="auditor", **asked):
    return company.call(who, "source_impact", **asked).raise_for_status().json()


def summary(found):
    listed = {each["kind"]: [(item["what"], item["by"]) for item in each["items"]] for each in found["listings"]}
    return {kind: items for kind, items in listed.items() if items}


def test_impact_lists_what_relied_on_a_version_at_any_remove_and_by_whom(office):
    first, source_id = version_of(office, "refunds.md"), str(source_of(office, "refunds.md").pk)
    office.search("analyst+helper", "SECRET refunds")
    ask_naming(office, first, who="analyst", order="SECRET")
    derive(office, "digest", "refunds.md")
    derive(office, "summary", "digest", readers=[f"principal:{office.actor('bot').principal.id}"])
    read(office, "bot", "summary")
    office.hold(order="SECRET")
    read(office, "deputy", "leave.md")
    office.add_files({"refunds.md": "Refunds take a month now."})
    read(office, "lead", "refunds.md")

    found = impact(office, version_id=first)

    helper = found["readers"][1]["name"]
    assert [(reader["name"], reader["acted_for"]) for reader in found["readers"]] == [
        ("bot", None),
        (helper, "analyst"),
    ]
    assert summary(found) == {
        "calls": [("shop_refund", "bot"), ("shop_refund", "analyst")],
        "artifacts": [("summary, version 1", "analyst"), ("digest, version 1", "analyst")],
        "reads": [("source_read", "bot"), ("search", helper)],
    }
    assert "SECRET" not in str(found)
    assert impact(office, source_id=source_id)["readers"][0]["name"] == "lead"

    assert code(office.call("intern", "source_impact", version_id=first)) == "denied"
    assert code(office.call("intern", "source_impact", version_id=version_of(office, "margins.md"))) == "not_found"
    office.all(Source).filter(pk=source_id).update(owner=office.actor("intern").principal.id)
    for_owner = summary(impact(office, "intern", version_id=first))
    assert for_owner["calls"] == [("A tool", "bot"), ("A tool", "analyst")]
    assert for_owner["artifacts"] == [("An artifact", "analyst"), ("digest, version 1", "analyst")]


def test_each_listing_is_paged(office):
    names, asked = ["lead", "deputy", "intern"], {"version_id": version_of(office, "leave.md"), "limit": 2}
    for name in names:
        read(office, name, "leave.md")

    first = impact(office, **asked)
    [reads] = [each for each in first["listings"] if each["kind"] == "reads"]
    [older] = impact(office, **asked, kind="reads", after=reads["next_after"])["listings"]
    others = impact(office, **asked, kind="readers", after=first["readers_next_after"])

    assert [item["by"] for item in reads["items"] + older["items"]] == names[::-1]
    assert (reads["total"], older["total"], older["next_after"]) == (3, 3, None)
    assert [reader["name"] for reader in first["readers"] + others["readers"]] == names[::-1]
    for wrong in (
        {"kind": "rumours"},
        {"kind": "reads", "after": "x"},
        {"kind": "readers", "after": "x"},
        {"after": "2"},
    ):
        assert code(office.call("auditor", "source_impact", **asked | wrong)) == "invalid"
