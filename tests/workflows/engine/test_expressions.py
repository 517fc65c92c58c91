import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.core.errors import Invalid, TooLarge
from apps.workflows.format.expressions import references, render

DATA = {"inputs": {"n": 2, "names": ["a", "b"], "text": "}} {{ inputs.n }}"}, "steps": {"my-step": {"ok": True}}}


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ inputs.n }}", 2),
        ("{{inputs.n}}{{ inputs.n }}", "22"),
        ("of {{ inputs.names }}", 'of ["a","b"]'),
        ("{{ {a: {b: inputs.n}} }}", {"a": {"b": 2}}),
        ("{{ '}}' }} {{ '{{' }}", "}} {{"),
        ('{{ steps."my-step".ok }}', True),
        ("{{ inputs.text }}!", "}} {{ inputs.n }}!"),
        ("{{ inputs.none }}", None),
        ({"{{ inputs.n }}": ["{{ length(inputs.names) }}", 5]}, {"{{ inputs.n }}": [2, 5]}),
    ],
)
def test_an_expression_alone_keeps_its_type_and_its_result_stays_data(template, expected):
    assert render(template, DATA) == expected


@pytest.mark.parametrize(
    ("template", "said"),
    [
        ("{{ inputs.n", "is not closed"),
        ("{{ inputs.n > 1 }}", "is not a JMESPath expression"),
        ("{{ __import__('os') }}", "Unknown function"),
        ("{{ abs(inputs.text) }}", r"abs\(\) needs number, and got string.$"),
        ("{{ " + "[@, @] | " * 40 + "@ }}", "repeats its data"),
        ("{{ " + "(" * 900 + "}}", "is not a JMESPath expression"),
    ],
)
def test_a_bad_expression_says_what_is_wrong_without_quoting_data(template, said):
    with pytest.raises(Invalid, match=said):
        render(template, DATA)


@given(st.lists(st.sampled_from([*"{}[]().,*?|&!<=:'`@ ", "{{", "}}", "inputs", "n", "names", "1", "sum", "max_by"])))
def test_any_text_gives_a_value_or_a_clear_refusal(pieces):
    try:
        references(template := "{{ " + "".join(pieces) + " }}")
        render(template, DATA)
    except Invalid as refusal:
        assert refusal.detail  # noqa: PT017


def test_references_are_the_names_looked_up_in_the_runs_data():
    template = ["{{ steps.a.hits[?score > `1`].title | [0] }}", "{{ sort_by(steps.b, &size) || [item, inputs.n] }}"]
    assert references(template) == {("steps", "a", "hits"), ("steps", "b"), ("item",), ("inputs", "n")}


@pytest.mark.parametrize(
    "text",
    [
        "{{ inputs" + " | to_string([@])" * 24 + " }}",
        "{{ " + "map(&[@, @, @, @, @, @], " * 7 + "[inputs]" + ")" * 7 + " }}",
        "{{ join(inputs.text, inputs.names) }}",
    ],
)
def test_no_expression_grows_without_bound(text):
    with pytest.raises((Invalid, TooLarge)):
        render(text, {"inputs": {"text": "x" * 10_000, "names": [""] * 10_000}})
