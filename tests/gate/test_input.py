import pytest

from apps.approvals.models import Approval
from tests.support.company import code


@pytest.mark.parametrize(
    ("body", "expected", "cause"),
    [
        (b'{"order": 7}', "invalid", "order"),
        (b"{}", "invalid", "required"),
        (b"[]", "invalid", "JSON object"),
        (b'{"order": ', "invalid", "not valid JSON"),
        (b'{"order": NaN}', "invalid", "not valid JSON"),
        (b'{"order": "a", "n": 1e999}', "invalid", "too large"),
        (b'{"order": "\\ud800"}', "invalid", "not valid JSON"),
        (b'{"order": "\xff"}', "invalid", "not valid JSON"),
        (b'{"order": ' + b"[" * 40 + b"]" * 40 + b"}", "too_large", "nested"),
        (b'{"order": "' + b"x" * 1_100_000 + b'"}', "too_large", "1,048,576 bytes"),
    ],
    ids=lambda value: str(value[:20]),
)
def test_bad_arguments_are_refused_before_anything_is_held(shop, body, expected, cause):
    answer = shop.rest("bot", "POST", "tools/shop_refund", content=body)
    assert code(answer) == expected
    assert cause in answer.json()["detail"]
    assert not shop.all(Approval).exists()


def test_an_unknown_tool_is_not_found_and_recorded(acme):
    assert code(acme.call("bot", "nothing")) == "not_found"
    assert [event.tool for event in acme.events(type="call.denied")] == ["nothing"]


def test_a_built_in_tool_names_an_unknown_argument(acme):
    assert "limt" in acme.call("bot", "search", query="x", limt=3).json()["detail"]


def test_arguments_reach_the_upstream_exactly_as_they_were_approved(shop, upstream):
    arguments = {"order": "A\x00é\u202e", "z": 2**70, "a": [1.5, None, {"": False}]}
    held = shop.hold(**arguments)
    shop.decide("lead", held)

    assert shop.work(held)["result"]["structuredContent"] == arguments
    assert list(upstream.calls[0]["arguments"].items()) == list(arguments.items())


def test_the_ledger_keeps_no_credential_and_no_huge_value(shop):
    token = shop.token("bot")
    shop.call("bot", "shop_lookup", order=f"see {token}", more={"api_key": "hunter2"})
    shop.call("bot", token)
    shop.call("bot", "shop_lookup", order="x" * 200_000)

    assert token not in shop.ledger_text()
    assert "omitted_characters" in shop.ledger_text()
    assert "hunter2" not in shop.ledger_text()


def test_a_callers_trace_is_continued(shop):
    trace = "4bf92f3577b34da6a3ce929d0e0e4736"
    shop.rest("bot", "POST", "tools/shop_lookup", {"order": "A"}, {"traceparent": f"00-{trace}-00f067aa0ba902b7-01"})
    assert [event.parent_span_id for event in shop.events(trace_id=trace)] == ["00f067aa0ba902b7"] * 2
