from copy import deepcopy
from typing import Literal
from unittest import mock

import pytest

from apps.core import handwritten
from apps.workflows.definitions import publishing
from apps.workflows.designer.parts import SECTIONS
from apps.workflows.format.nodes import NODE_TYPES, Passing
from tests.support.designing import REFUND, words


def test_saving_a_part_that_was_left_alone_changes_nothing(sit, draft):
    for query in ["?node=start", "?node=look", "?node=done", "?part=yaml", *(one.query for one in SECTIONS)]:
        assert "No draft yet" in sit(query).press().words, query
    assert draft() is None


def test_every_type_of_node_has_a_form_and_one_added_later_gets_its_own(sit, draft):
    class Ask(Passing):
        """Asks a model."""

        type: Literal["ask"] = "ask"
        temperature: float = 0

    with mock.patch.dict(NODE_TYPES, ask=Ask):
        sitting = sit("?node=look")
        for kind in NODE_TYPES:
            sitting.press("add", kind=kind, edge="on_error")
        assert "Asks a model." in sitting.words
        sitting.fill("Temperature", "0.5").press()
    assert {"id": "ask", "type": "ask", "temperature": 0.5} in draft()["nodes"]


def test_a_tool_brings_the_fields_of_its_arguments_and_hints(sit, draft):
    sitting = sit("?node=look").press("add", kind="tool", edge="next")
    assert sitting.errors("Tool") == "This is required."
    sitting.fill("Tool", "search").press("redraw")
    hints = sitting.form.xpath(".//datalist[@id='expressions']/option/@value")
    assert {"{{ inputs.order }}", "{{ steps.look.hits }}"} <= set(hints)
    assert not any("done" in hint for hint in hints)

    sitting.fill("Query", "42").fill("Limit", "3").fill("Connectors 1", "{{ inputs.order }}").press()

    args = {"query": "42", "limit": 3, "connectors": ["{{ inputs.order }}"]}
    assert draft()["nodes"][2] == {"id": "tool", "type": "tool", "next": "done", "tool": "search", "args": args}
    assert draft()["nodes"][1]["next"] == "tool"


def test_checking_shows_the_problem_on_the_field_and_the_node_and_saves_nothing(sit, draft):
    sitting = sit("?node=look").fill("Cost", "much")
    checked = sitting.post("check")
    assert f'id="{sitting.control("Cost").name}-errors" hx-swap-oob="innerHTML">Input should be a valid' in checked.text
    assert "look: tool · search; 1 problem" in words(checked)
    assert draft() is None
    assert sitting.press().control("Cost").value == "much"


def test_edges_expressions_and_tests_follow_a_renamed_node_and_close_over_a_deleted_one(sit, draft):
    sitting = sit("?node=look").fill("Name", "find").press()
    start, find, done = draft()["nodes"]
    assert (start["next"], find["id"]) == ("find", "find")
    assert done["values"] == {"hits": "{{ steps.find.hits }}", "note": "steps.look"}
    assert draft()["tests"][0]["expect"]["path"] == ["start", "find", "done"]

    sitting.press("delete")
    assert [(node["id"], node.get("next")) for node in draft()["nodes"]] == [("start", "done"), ("done", None)]


@pytest.mark.parametrize(
    ("query", "typed", "message"),
    [
        ("?node=look", {"Name": "done", "Query": "kept"}, "Another node is named done."),
        ("?node=look", {"Name": "", "Query": "kept"}, "Give it a name."),
        ("?node=done", {"Values 3: name": "hits", "Values 3": "kept"}, "There are two named hits."),
        ("?node=done", {"Values 3": "kept"}, "Give it a name."),
        ("?part=yaml", {"The draft as YAML": "nodes: [kept"}, "is not valid YAML"),
    ],
)
def test_what_a_draft_cannot_hold_is_refused_and_stays_in_the_form(sit, draft, query, typed, message):
    sitting = sit(query)
    for label, text in typed.items():
        sitting.fill(label, text)
    assert message in sitting.press(goto="?part=limits").words
    assert {label: sitting.control(label).value.strip() for label in typed} == typed
    assert draft() is None


def test_input_fields_are_edited_without_losing_the_rest_of_the_schema(sit, draft):
    sitting = sit("?part=inputs").fill("Name", "amount", 1).fill("Type", "number", 1).fill("Required", True, 1)
    sitting.press("redraw").fill("Name", "ticket").press(goto="?part=tests")
    assert draft()["input_schema"] == {
        "type": "object",
        "properties": {"ticket": {"type": "string", "pattern": "^A-"}, "amount": {"type": "number"}},
        "required": ["ticket", "amount"],
        "additionalProperties": False,
    }
    sitting.fill("Amount", "12.5").fill("Order", "").press()
    assert draft()["tests"][0]["inputs"] == {"amount": 12.5}
    sitting.press(sitting.control("Remove tests 1").get("value")).press()
    assert "tests" not in draft()


def test_two_people_edit_one_node_and_neither_loses_a_field(sit, draft):
    mine, theirs = sit("?node=look"), sit("?node=look", "analyst")
    theirs.fill("Query", "theirs").fill("Limit", "2").press()

    mine.fill("Query", "mine").fill("Cost", "1").press()
    assert "Someone else has changed the same fields" in mine.words
    assert "args.query Theirstheirs Yoursmine" in mine.words
    assert draft()["nodes"][1]["args"]["query"] == "theirs"

    mine.press()
    assert draft()["nodes"][1] == REFUND["nodes"][1] | {"args": {"query": "mine", "limit": 2}, "cost": 1}


def test_an_edit_of_a_node_that_someone_deleted_can_put_it_back(sit, draft):
    idle, mine = sit("?node=look"), sit("?node=look").fill("Query", "mine")
    sit("?node=look", "analyst").press("delete")
    idle.press()
    assert "deleted or renamed" in mine.press().words
    assert len(draft()["nodes"]) == 2
    mine.press()
    assert draft()["nodes"][2]["args"] == {"query": "mine"}


def test_yaml_does_not_silently_replace_another_persons_edit(sit, draft):
    idle, mine = sit("?part=yaml"), sit("?part=yaml")
    mine.fill("The draft as YAML", handwritten.dump(REFUND | {"max_steps": 9}))
    sit("?part=settings", "analyst").fill("Risk", "medium").press()
    idle.press()
    assert "risk Theirsmedium" in mine.press().words
    assert draft()["risk"] == "medium"
    mine.press()
    assert draft() == REFUND | {"max_steps": 9}


@pytest.mark.parametrize(
    "broken",
    [
        {"nodes": 3, "tests": "x", "input_schema": [], "checkpoints": 1, "colour": "red"},
        {"nodes": [1, {"id": "look", "type": ["x"], "next": [1], "retry": 2}, {"id": "look"}, {"type": "tool"}]},
        {"nodes": [{"id": "look", "type": "tool", "tool": {}, "args": 5}], "input_schema": {"properties": {"a": 1}}},
        {"nodes": [{"id": "look", "type": "sub_workflow", "workflow": [1]}], "risk": [], "description": {}},
    ],
)
def test_a_broken_draft_opens_everywhere_and_is_kept_as_it_is(acme, refund, sit, draft, broken):
    publishing.save_draft(acme.actor("steward"), deepcopy(broken), "refund")
    for query in ["", "?node=look", "?part=yaml", *(one.query for one in SECTIONS)]:
        assert "to mend before publishing" in sit(query).press().words
    assert "to mend" in words(acme.browser("steward").get(f"/workflows/{refund.pk}/draft/"))
    assert draft() == {"name": "refund", **broken}


def test_an_owner_is_offered_only_the_tools_that_they_may_call(acme, upstream, sit):
    acme.connect(upstream.url, readers=["user:lead"])
    acme.apply(grants=[{"name": "shop-analyst", "to": "user:analyst", "connector": "shop", "allow": ["nothing"]}])
    assert "shop_refund" in sit("?node=look").control("Tool").value_options
    assert "shop_refund" not in sit("?node=look", "analyst").control("Tool").value_options


@pytest.mark.parametrize("who", ["intern", "auditor", "lead"])
def test_only_stewards_admins_and_the_owner_design(acme, refund, who):
    for page in ("design", "draft", "import", "switch"):
        assert acme.browser(who).post(f"/workflows/{refund.pk}/{page}/", {"action": "delete"}).status_code == 403
    assert acme.browser(who).post("/workflows/new/", {"name": "mine"}).status_code == 403
