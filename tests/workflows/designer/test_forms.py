from copy import deepcopy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.core.errors import TooLarge
from apps.workflows.designer import differences, rewiring
from apps.workflows.designer.controls import ABSENT, Entry, Flag, spell, understand
from apps.workflows.designer.merging import merge
from apps.workflows.designer.schemas import form_for

SCALARS = (
    st.none() | st.booleans() | st.integers(-9, 9) | st.sampled_from(["", " ", "5", "true", '"a"', "a\r\nb", "[]"])
)
KEYS = st.sampled_from(["text", "count", "flag", "list", "rows", "a.b", ""])
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4))
SCHEMA = {
    "type": "object",
    "properties": {
        "text": {"type": ["string", "null"]},
        "count": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
        "flag": {"type": "boolean", "default": False},
        "list": {"type": "array", "items": {"type": "string"}},
        "rows": {"type": "array", "items": {"type": "object", "additionalProperties": True}},
    },
}


def untouched(form):
    posted = {one.name: one.text for one in form.walk() if isinstance(one, Entry)}
    return posted | {one.name: "on" for one in form.walk() if isinstance(one, Flag) and one.is_ticked}


@settings(derandomize=True, max_examples=80, deadline=None)
@given(st.dictionaries(KEYS, VALUES), st.sampled_from([{}, {"x-expressions": True}]))
def test_a_form_that_is_left_alone_gives_back_what_it_was_given(value, more):
    form = form_for(SCHEMA | more, value)
    assert differences.is_same(form.read(untouched(form)), value)
    assert not any(one.errors for one in form.walk())


@settings(derandomize=True, max_examples=50, deadline=None)
@given(VALUES)
def test_a_value_is_read_as_it_is_spelt(value):
    assert differences.is_same(understand(spell(value)), value)


@pytest.mark.parametrize("typed", ["007", "1e999", "NaN", "{{ inputs.order }}", "[1,"])
def test_what_is_not_plainly_another_value_is_text(typed):
    assert understand(typed) == typed


def test_a_schema_that_refers_to_itself_ends_or_is_refused():
    def tree(width):
        branches = {f"b{number}": {"$ref": "#/$defs/tree"} for number in range(width)}
        return {"$defs": {"tree": {"type": "object", "properties": branches}}, "$ref": "#/$defs/tree"}

    assert len(list(form_for(tree(1), {}).walk())) == 7
    with pytest.raises(TooLarge):
        form_for(tree(20), {})


def test_edits_of_different_fields_merge_and_those_of_one_clash():
    base = {"args": {"a": 1, "b": 1}, "cost": 1, "next": "x"}
    mine, theirs = {"args": {"a": 2, "b": 1}, "cost": 2}, {"args": {"a": 1, "b": True}, "cost": 3, "next": "x"}
    merged, clashes = merge(base, mine, theirs)
    assert differences.is_same(merged, {"args": {"a": 2, "b": True}, "cost": 2})
    assert clashes == [("cost", 3, 2)]


LINE = {"nodes": [{"id": "start", "type": "trigger", "next": "done"}, {"id": "done", "type": "output"}]}


def test_a_parallel_node_brings_its_join_and_each_branch_ends_there():
    draft = deepcopy(LINE)
    rewiring.add(draft, "parallel", "start", "next")
    for _ in range(2):
        rewiring.add(draft, "tool", "parallel", "branches")
    rewiring.remove(draft, "tool")
    assert draft["nodes"][1:4] == [
        {"id": "parallel", "type": "parallel", "join": "join", "branches": ["tool_2"]},
        {"id": "tool_2", "type": "tool", "next": "join"},
        {"id": "join", "type": "join", "next": "done"},
    ]


@pytest.mark.parametrize(
    ("written", "renamed"),
    [
        ("{{ steps.pay.id }} steps.pay", '{{ steps."pay-out".id }} steps.pay'),
        ('{{ [steps."pay", errors.pay.code] }}', '{{ [steps."pay-out", errors."pay-out".code] }}'),
        ("{{ [steps.payer, inputs.steps.pay, 'steps.pay'] }}", "{{ [steps.payer, inputs.steps.pay, 'steps.pay'] }}"),
    ],
)
def test_expressions_follow_a_renamed_node(written, renamed):
    draft = {"nodes": [{"id": "done", "type": "output", "values": {"a": [written]}}]}
    rewiring.follow_renaming(draft, "pay", "pay-out")
    assert draft["nodes"][0]["values"] == {"a": [renamed]}


def test_differences_name_the_node_and_the_field():
    before = deepcopy(LINE) | {"tests": [{"name": "a", "inputs": {"n": 1}}, {"name": "b"}]}
    after = deepcopy(before)
    rewiring.add(after, "wait", "start", "next")
    after["tests"][0]["inputs"]["n"] = True

    found = differences.between(before, after)

    assert found == [
        (None, "changed", [("tests.a.inputs.n", 1, True)]),
        ("start", "changed", [("next", "done", "wait")]),
        ("wait", "added", [("type", ABSENT, "wait"), ("next", ABSENT, "done")]),
    ]
    drawn = differences.drawn(before, after, found)
    assert sorted(one.arrow.label.strip() for one in drawn.arrows) == ["new", "new", "old"]
    assert differences.between(after, deepcopy(after)) == []
