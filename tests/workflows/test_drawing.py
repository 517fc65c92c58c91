import random
from itertools import combinations, pairwise

import pytest
from django.template.loader import render_to_string

from apps.workflows.drawing.layout import HEIGHT, WIDTH, lay_out
from apps.workflows.drawing.workflow import draw, state

BRANCHING = {
    "nodes": [
        {"id": "both", "type": "parallel", "branches": ["look", "each"], "join": "met"},
        {"id": "start", "type": "trigger", "next": "both"},
        {"id": "look", "type": "tool", "tool": "search", "next": "met", "on_error": "each"},
        {"id": "each", "type": "for_each", "items": "{{ inputs.orders }}", "body": "pay"},
        {"id": "pay", "type": "tool", "tool": "desk_refund"},
        {"id": "met", "type": "join", "next": "again"},
        {"id": "again", "type": "condition", "left": "{{ steps.look }}", "then": "both", "else": "done"},
        {"id": "done", "type": "output"},
    ]
}


@pytest.mark.parametrize("seed", range(40))
def test_boxes_never_overlap_and_no_link_crosses_one(seed):
    chance = random.Random(seed)
    names = [f"n{number}" for number in range(chance.randint(1, 25))]
    links = [(chance.choice(names), chance.choice(names)) for _ in range(chance.randint(0, 40))]

    laid = lay_out(names, links)

    corners = list(laid.corners.values())
    assert len(corners) == len(names)
    assert all(a.y != b.y or abs(a.x - b.x) > WIDTH for a, b in combinations(corners, 2))
    for (source, target), route in zip(links, laid.routes, strict=True):
        assert (route[0].y, route[-1].y) == (laid.corners[source].y + HEIGHT, laid.corners[target].y)
        assert all(0 < point.x < laid.width and 0 < point.y < laid.height for point in route)
        for a, b in pairwise(route):
            (left, right), (top, bottom) = sorted([a.x, b.x]), sorted([a.y, b.y])
            assert not any(left < x + WIDTH and x < right and top < y + HEIGHT and y < bottom for x, y in corners)


def test_a_long_line_stays_straight_beside_its_error_branches():
    names = [f"n{number}" for number in range(1500)]
    laid = lay_out(names, [*pairwise(names), *((name, names[-1]) for name in names[:3])])
    assert len({corner.x for corner in laid.corners.values()}) == 1


def test_edges_are_labelled_and_the_ends_of_branches_and_bodies_lead_on():
    drawn = draw(BRANCHING)
    arrows = {(one.arrow.source, one.arrow.target): one.arrow for one in drawn.arrows}
    assert drawn.boxes[0][0].id == "start"
    assert {arrow.label for arrow in arrows.values()} == {"", "then", "else", "error", "each item"}
    assert {ends for ends, arrow in arrows.items() if arrow.is_dashed} == {("pay", "each"), ("each", "met")}


@pytest.mark.parametrize(
    "nodes", [None, 3, [], [4, {"id": []}], [{"id": "a", "type": [], "next": {}}, {"id": "a", "next": "gone"}]]
)
def test_any_draft_can_be_drawn(nodes):
    assert draw({"nodes": nodes}).arrows == []


def test_a_state_is_a_word_and_text_stays_text():
    definition = {"nodes": [{"id": "a", "type": "trigger", "next": "<b>"}, {"id": "<b>", "type": "output"}]}
    drawn = draw(definition, notes={"a": state("failed")}, taken={("a", "<b>")}, link=lambda name: f"?node={name}")
    svg = render_to_string("workflows/_drawing.html", {"picture": drawn})
    assert ">failed</text>" in svg
    assert "cx-taken" in svg
    assert "<b>" not in svg
