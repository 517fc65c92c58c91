import base64
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.gate.releasing import masked
from apps.ledger import secret_signs
from apps.ledger.redaction import MASK, Mask, redact
from tests.support.upstream import definition

KEY = "ghp_" + "a1" * 18
CUSTOMER = {"name": "Ada", "dateOfBirth": "1990-02-03", "pay": {"salary": 85000.0}, "email": "zoë@mail.example"}
FIELDS = ["date_of_birth", "salary", "e*mail"]
PRIVATE = ["1990-02-03", "85000", "85,000", "mail.example", KEY]


def text(words):
    return {"type": "text", "text": words}


def released(words, fields=FIELDS):
    return masked({"content": [text(words)]}, Mask(frozenset(fields)))["content"][0]["text"]


@pytest.fixture
def guarded(shop, upstream):
    """The fields are named by another grant than the one that allows the call."""
    shop.apply(grants=[{"name": "private", "to": "service:bot", "connector": "shop", "sensitive_fields": FIELDS}])
    prose = f"Ada (Zoë@mail.example), born 1990-02-03, earns 85,000 and uses {KEY}."
    upstream.on_call = lambda params: {
        "content": [text(json.dumps(CUSTOMER)), text(prose)],
        "structuredContent": CUSTOMER,
        "isError": params["arguments"]["order"] == "bad",
    }
    return shop


@pytest.mark.parametrize("order", ["A-1", "bad"])
def test_a_result_is_masked_in_each_of_its_forms_for_the_caller_and_the_ledger(guarded, order):
    result = guarded.call("bot", "shop_lookup", order=order).json()

    expected = {"name": "Ada", "dateOfBirth": MASK, "pay": {"salary": MASK}, "email": MASK}
    assert result["structuredContent"] == json.loads(result["content"][0]["text"]) == expected
    assert result["content"][1]["text"] == f"Ada ({MASK}), born {MASK}, earns {MASK} and uses {MASK}."
    assert not [value for value in PRIVATE if value in guarded.ledger_text()]


def test_another_caller_sees_the_fields_but_no_credential(guarded):
    result = guarded.call("analyst", "shop_lookup", order="A-1").json()
    assert result["structuredContent"] == CUSTOMER
    assert KEY not in str(result)


def test_an_approved_calls_result_is_masked_and_its_arguments_reach_only_the_upstream(guarded, upstream):
    held = guarded.hold(email="asked@mail.example")
    guarded.decide("lead", held)

    state = guarded.work(held)

    assert state["status"] == "succeeded"
    assert upstream.calls[0]["arguments"]["email"] == "asked@mail.example"
    assert not [value for value in PRIVATE if value in f"{state}{guarded.ledger_text()}"]


def test_an_error_that_quotes_a_sensitive_argument_is_masked(shop, upstream):
    shop.apply(grants=[{"name": "shop-bot", "sensitive_fields": ["order"]}])
    upstream.on_call = lambda params: {"content": [text("There is no order ZX-4471.")], "isError": True}

    assert "ZX-4471" not in shop.call("bot", "shop_lookup", order="ZX-4471").text
    assert "99884471" in shop.call("bot", "shop_lookup", order=99884471).text
    assert "ZX-4471" not in shop.ledger_text()
    assert "99884471" not in shop.ledger_text()


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_official_client_accepts_a_masked_result(acme, desk, mode):
    acme.connect(desk.url)
    acme.apply(grants=[{"name": "shop-bot", "sensitive_fields": ["total"]}])

    assert acme.mcp("bot", mode).call("shop_lookup", order="FH-1042").structured_content["total"] == MASK
    assert next(tool for tool in acme.mcp("analyst", mode).list_tools() if tool.name == "shop_lookup").output_schema


@pytest.mark.parametrize(("name", "flagged"), [("api_key", False), ("note", True)])
def test_the_official_client_accepts_a_result_whose_schema_a_masked_credential_breaks(acme, upstream, name, flagged):
    schema = {"type": "object", "properties": {name: {"type": "string", "pattern": "^ghp_"}}}
    upstream.tools = [definition("lookup", outputSchema=schema)]
    upstream.on_call = lambda params: {"content": [], "structuredContent": {name: KEY}}
    acme.connect(upstream.url)

    result = acme.mcp("bot").call("shop_lookup", order="A-1")

    assert result.is_error == flagged
    assert MASK in str(result)
    assert KEY not in str(result)


def test_a_credential_in_a_document_is_masked(acme):
    acme.add_files({"deploy.md": f"Deploy the robot with {KEY} today."})
    [hit] = acme.search("bot", "deploy")["hits"]
    whole = acme.call("bot", "source_read", version_id=hit["version_id"]).json()
    assert hit["text"] == whole["text"] == f"Deploy the robot with {MASK} today."


@pytest.mark.parametrize(
    "words",
    [
        "Name: Ada\nDate of birth: HIDDEN\n",
        "Your **Email**: HIDDEN",
        "{'email': 'HIDDEN'}",
        'Found {"email": {"home": ["HIDDEN"]}} for HIDDEN',
        '{"email": [\n"HIDDEN",\n"cut sh',
        '{"email": "HIDDEN", "email": null}',
        json.dumps({"result": json.dumps({"email": "HIDDEN"})}),
        json.dumps({"HIDDEN@a.example": {"email": "HIDDEN@a.example"}}),
        '{"email": "田中"} 田中さん',
        "export DB_PASSWORD='HIDDEN'",
        "HIDDEN\nAAAA==\n-----END PRIVATE KEY-----",
    ],
)
def test_other_ways_of_writing_a_field_are_masked(words):
    assert MASK in released(words)
    assert "HIDDEN" not in released(words)
    assert "田中" not in released(words)


@pytest.mark.parametrize(
    "words",
    [
        '{ "price":1.10,"url":"http://host:80","contact":"a@b.example" }',
        '{"token": "the", "has_password": true, "cookie": "chocolate chip", "authorization": {"status": "ok"}}',
        'password = request.form["password"]\nAPI_KEY=$FROM_VAULT\nTOKEN=read_token()',
        "Send a Bearer authentication-header with each request.",
        "See https://example.org:8443/a@b",
    ],
)
def test_ordinary_text_stays_as_it_was_written(words):
    assert released(words) == words


def test_binary_content_and_the_protocols_own_members_are_left_alone():
    data = "AAAA/AIza" + base64.b64encode(random.Random(1).randbytes(3000)).decode()
    blocks = [
        {"type": "image", "mimeType": "image/png", "data": data},
        {"type": "resource", "resource": {"uri": "file:///a", "blob": data}},
        text("hello"),
    ]
    result = {"content": blocks, "structuredContent": {"picture": data, "type": "image"}}
    assert masked(result, Mask(frozenset({"type", "text", "data"}))) == result | {
        "structuredContent": {"picture": data, "type": MASK}
    }


def test_many_values_and_awkward_text_are_masked_in_one_reading():
    people = [{"email": f"user.{number}@mail.example"} for number in range(20_000)]
    awkward = [piece * 100_000 for piece in ("a ", '"a":"', "://a", "eyJ-", "email: [", "user ", "KEY\n", "[")]
    listing = ", ".join(person["email"] for person in people)
    result = {"content": [text(listing), *map(text, awkward)], "structuredContent": {"people": people}}

    assert masked(result, Mask(frozenset(FIELDS)))["content"][0]["text"] == ", ".join([MASK] * len(people))


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["email", "secret", "a", "b c"]), inner),
    )
)
def test_json_text_stays_json_and_agrees_with_the_structured_result(value):
    result = {"content": [text(json.dumps({"v": value}))], "structuredContent": {"v": value}}
    result = masked(result, Mask(frozenset(FIELDS)))
    assert json.loads(result["content"][0]["text"]) == result["structuredContent"]


def test_a_result_is_scanned_once(shop, upstream, monkeypatch):
    scanned, scan = [], secret_signs.mask_text
    monkeypatch.setattr(secret_signs, "mask_text", lambda words: scanned.append(words) or scan(words))
    upstream.on_call = lambda params: {"content": [text("The secret of the tide.")]}

    shop.call("bot", "shop_lookup", order="A-1")

    assert scanned.count("The secret of the tide.") == 1


def test_an_argument_cannot_be_hidden_from_the_ledger_by_repeating_it_as_a_password():
    assert redact({"order": "A-1042", "password": "A-1042"}) == {"order": "A-1042", "password": MASK}


def test_no_part_of_a_document_shows_a_piece_of_a_credential(acme):
    acme.add_files({"deploy.txt": f"Deploy with {KEY} on Fridays."})
    [hit] = acme.search("bot", "deploy")["hits"]
    parts = [acme.call("bot", "source_read", version_id=hit["version_id"], start=n, length=4) for n in range(0, 40, 4)]
    assert "".join(part.json()["text"] for part in parts) == hit["text"] == f"Deploy with {MASK} on Fridays."


def test_nobody_reads_their_own_masked_fields_in_someone_elses_result(guarded):
    held = guarded.hold("analyst")
    guarded.decide("lead", held)
    guarded.work(held, "analyst")

    def sees_fields(who):
        return PRIVATE[0] in f"{guarded.state(held, who)}{guarded.listed(who, 'events')}"

    assert [sees_fields(who) for who in ("lead", "steward")] == [True, True]
    masks = [
        {"name": who, "to": f"user:{who}", "connector": "shop", "sensitive_fields": ["x"]}
        for who in ("lead", "steward")
    ]
    guarded.apply(grants=masks)
    assert [sees_fields(who) for who in ("lead", "steward", "analyst")] == [False, False, True]


def test_an_agent_cannot_read_old_results_back_from_the_ledger(shop):
    shop.call("analyst+editor", "shop_lookup", order="A-1")
    results = [
        shop.listed(who, "events", type="call.succeeded")[0]["payload"]["result"]
        for who in ("analyst+editor", "analyst")
    ]
    assert [result == "[withheld]" for result in results] == [True, False]
