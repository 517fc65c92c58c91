import random
from contextlib import suppress

import pytest
import yaml

from apps.workflows.definitions import publishing, reading, validation

SOUND = """
name: sound
input_schema: {type: object, properties: {orders: {type: array}, note: {type: string, default: hi}}, required: [orders]}
trigger_schema: {type: object, properties: {shop: {type: string}}}
nodes:
  - {id: start, type: trigger, next: both}
  - {id: both, type: parallel, branches: [find, each], join: met}
  - {id: find, type: tool, tool: search, args: {query: "about {{ inputs.note }}", limit: "{{ `2` }}"}, next: met}
  - {id: each, type: for_each, items: "{{ inputs.orders }}", body: look}
  - {id: look, type: tool, tool: shop_lookup, args: {order: "{{ item.id }}"}, next: seen}
  - {id: seen, type: output, values: {at: "{{ index }}", found: "{{ steps.look }}"}}
  - {id: met, type: join, next: any}
  - {id: any, type: condition, left: "{{ length(steps.find.hits) }}", op: ">", right: 0, then: ask, else: done}
  - {id: ask, type: approval, policy: refunds, message: "For {{ trigger.payload.shop }}", next: pay, on_reject: done}
  - {id: pay, type: tool, tool: shop_refund, args: {order: "{{ steps.each[0].at }}"}, next: done, on_error: rest}
  - {id: rest, type: wait, for: 1m, next: again}
  - {id: again, type: condition, left: "{{ errors.pay.code }}", op: ==, right: upstream_down, then: pay}
  - {id: done, type: output, values: {approved: "{{ steps.ask.approved }}", run: "{{ run.id }}"}}
tests:
  - {name: one, inputs: {orders: []}, approvals: {ask: reject}, expect: {path: [start, done], proposes: []}}
success_metrics: [{name: works, measure: success_rate, target: 0.9}]
"""


def edited(node=None, **fields):
    document = yaml.safe_load(SOUND)
    place = next((one for one in document["nodes"] if one["id"] == node), document)
    place.update({name.rstrip("_"): value for name, value in fields.items()})
    return document


def errors(company, document, who="steward"):
    return [str(error) for error in validation.validate(company.actor(who), document).errors]


def test_a_sound_definition_has_nothing_said_of_it(works):
    report = validation.validate(works.actor("steward"), SOUND)
    assert (report.errors, report.warnings) == ([], [])


def value(expression):
    return {"values": {"x": f"{{{{ {expression} }}}}"}}


FAULTS = [
    ("pay", {"tool": "workflow_start", "args": {"workflow": "any"}}, "node pay, tool: To run another workflow, use"),
    ("rest", {"id": "pay"}, "node pay, id: 2 nodes have this id"),
    ("start", {"type": "wait", "for": 1}, "nodes: A run needs somewhere to begin"),
    ("rest", {"type": "trigger", "for": None}, "node rest, type: A workflow has one trigger"),
    ("rest", {"next": "start"}, "node rest, next: Nothing may lead back to the trigger"),
    ("pay", {"on_error": None}, "node rest: It is unreachable"),
    ("any", {"else": "don"}, "node any, else: There is no node 'don'. Did you mean done?"),
    ("find", {"next": "done"}, "node find, next: done belongs to the main line, so it cannot be part of the branch"),
    ("find", {"next": "each"}, "node both, branches: each belongs to the branch find of both"),
    ("look", {"next": "each"}, "node look, next: each belongs to the branch each of both, so it cannot be part of"),
    ("look", {"on_error": "met"}, "node look, on_error: met is a join, which only"),
    ("rest", {"next": "met"}, "node rest, next: met is a join, which only"),
    ("rest", {"next": "look"}, "node each, body: look belongs to the main line"),
    ("both", {"join": "any"}, "node both, join: any is not a node of the type join"),
    ("both", {"join": "any"}, "node met: No parallel node names it"),
    (
        "pay",
        {"tool": "shop_refnud"},
        "node pay, tool: There is no tool 'shop_refnud' that you may use. Did you mean sh",
    ),
    ("pay", {"tool": "approval_decide"}, "node pay, tool: Only a person may use"),
    ("pay", {"tool": "run_checkpoint"}, "node pay, tool: Only the engine itself"),
    (None, {"allowed_tools": ["search", "shop_lookup"]}, "node pay, tool: shop_refund is not among its allowed_tools"),
    (None, {"allowed_connectors": []}, "node look, tool: shop_lookup belongs to shop, which is not among"),
    (None, {"allowed_connectors": ["shop", "shopp"]}, "allowed_connectors: There is no connector 'shopp'"),
    (None, {"allowed_connectors": None}, "allowed_connectors: It is blank"),
    ("pay", {"args": {"order": 5}}, 'node pay, args.order: 5 is not of type "string"'),
    ("pay", {"args": {"other": "{{ run.id }}"}}, 'node pay, args: "order" is a required property'),
    ("find", {"args": {"limit": "{{ `2` }}"}}, "node find, args.query: This argument is required"),
    ("find", {"args": {"query": "{{ run.id }}", "limit": "many"}}, "node find, args.limit: Input should be a valid"),
    ("find", {"args": {"query": "a", "limt": 2}}, "args.limt: The tool takes no such argument. Did you mean limit?"),
    ("done", value("1 +"), "node done, values.x: '1 +' is not a JMESPath expression"),
    ("done", value("inputs.orders[?lenght(@)]"), "JMESPath has no function lenght(). Did you mean length?"),
    ("done", value("length(run, run)"), "length() is given 2 arguments, and takes 1"),
    ("done", value("input.orders"), "and not with input. Did you mean inputs?"),
    ("done", value("inputs.order"), "The input schema has no order. Did you mean orders?"),
    ("done", value("trigger.payload.store"), "The trigger schema has no store"),
    ("done", value("item"), "There is an item only in the body of a for_each"),
    ("done", value("steps.look"), "look is in the body of each, and done cannot see its output"),
    ("done", value("steps.done"), "done cannot have run before done"),
    ("done", value("steps.pai"), "There is no node 'pai'. Did you mean pay?"),
    ("done", value("errors.ask"), "errors.ask is there only after the on_error of ask"),
    ("seen", value("steps.find"), "find is in the branch find of both, and seen cannot see"),
    ("seen", value("steps.each"), "node seen, values.x: each"),
    ("ask", {"message": "{{ steps.pay }}"}, "node ask, message: pay cannot have run before ask"),
    ("again", {"left": "{{ steps.pay }}"}, "node again, left: pay cannot have run before again"),
    ("rest", {"type": "wiat"}, "node rest, type: There is no type 'wiat'. Did you mean wait?"),
    ("rest", {"for": None, "until": "tomorrow"}, "node rest, until: Give an ISO 8601 time"),
    ("each", {"items": "inputs.orders"}, "node each, items: Give a list, or an expression"),
    ("any", {"op": ""}, "node any, op: YAML reads a bare >"),
    ("any", {"op": None}, "node any, op: Say how"),
    ("ask", {"optional": True}, "node ask, optional: A node of the type approval is never skipped"),
    ("ask", {"policy": "refund"}, "node ask, policy: There is no approval policy 'refund'. Did you mean refunds?"),
    ("pay", {"retry": {"atempts": 2}}, "node pay, retry.atempts: There is no such field. Did you mean attempts?"),
    ("pay", {"id": None}, "node #10, id: This is required"),
    (None, {"checkpoints": {"policy": "none"}}, "checkpoints.policy: There is no approval policy"),
    (None, {"owner": "bot"}, "owner: There is no user named 'bot'"),
    (None, {"required_evidence": [{"name": "e", "connector": "no"}]}, "required_evidence.0.connector: There is no"),
    (None, {"input_schema": {"type": "thing"}}, "input_schema: It is not valid JSON Schema"),
    (None, {"trigger_schema": {"$ref": "#/none"}}, "trigger_schema: It is not valid JSON Schema"),
    (None, {"tests": [{"name": "t", "approvals": {"aks": "reject"}}]}, "tests.0.approvals: There is no node 'aks'"),
    (None, {"tests": [{"name": "t"}]}, 'tests.0.inputs: "orders" is a required property'),
    (None, {"success_metrics": [{"name": "m", "measure": "success_rate", "target": 95}]}, "Write 95% as 0.95"),
]


@pytest.mark.parametrize(("node", "fields", "message"), FAULTS, ids=[fault[2][:40] for fault in FAULTS])
def test_a_fault_is_named_by_node_and_field(works, node, fields, message):
    assert message in "\n".join(errors(works, edited(node, **fields)))


def test_a_field_that_cannot_be_read_hides_no_other_fault_and_invents_none(works):
    document = edited("any", thne="ask") | {"risk": "grave"}
    document["nodes"][9]["tool"] = "nothing"
    assert [error.partition(":")[0] for error in errors(works, document)] == [
        "risk",
        "node any, thne",
        "node pay, tool",
    ]


def test_what_is_optional_or_doubtful_is_a_warning(works):
    steps = [
        {"type": "model", "prompt": "Sum up", "optional": True},
        {"tool": "crm_note", "optional": True},
        {"workflow": "later", "optional": True},
        {"tool": "search", "args": {"query": "{{ inputs.q }}"}},
        {"values": {"x": "{{ steps.search.hit }}"}},
    ]
    report = validation.validate(works.actor("steward"), steps, "lax")
    assert report.errors == []
    assert [warning.node for warning in report.warnings] == ["model", "crm_note", "later", "search", "output"]


def test_a_hidden_tool_or_connector_is_spoken_of_as_one_that_does_not_exist(works):
    def said(connector, who):
        document = {"name": "w", "allowed_connectors": [connector], "steps": [f"{connector}_refund"]}
        return "".join(errors(works, document, who)).replace(connector, "NAME")

    assert said("shop", "intern") == said("shoq", "intern")
    assert "shop" not in said("shoq", "intern")
    assert "Did you mean shop_refund" in said("shoq", "analyst")


def test_a_nested_workflow_is_checked_with_all_that_it_runs(works):
    steward = works.actor("steward")
    schema = {"type": "object", "required": ["order"]}
    pay = {"tool": "shop_refund", "args": {"order": "{{ inputs.order }}"}}
    publishing.publish(steward, {"name": "inner", "input_schema": schema, "steps": [pay]})
    nesting = {"allowed_tools": ["shop_refund"], "steps": [{"workflow": "inner", "inputs": {"order": "A"}}]}
    publishing.publish(steward, nesting, "middle")

    assert errors(works, {"name": "outer", "steps": [{"workflow": "middle"}]}) == [
        "node middle, workflow: inner runs within this workflow's limits. shop_refund is not among its allowed_tools."
    ]
    assert "allowed_connectors" in errors(works, nesting | {"name": "outer", "allowed_connectors": []})[0]
    assert '"order" is a required' in errors(works, nesting | {"name": "outer", "steps": [{"workflow": "inner"}]})[0]
    assert (
        "within itself, as it would through middle"
        in errors(works, {"name": "inner", "steps": [{"workflow": "middle"}]})[0]
    )


def test_no_mangled_definition_makes_validation_itself_fail(works):
    chance, steward = random.Random(6), works.actor("steward")
    junk = [None, 5, True, "", "{{", "met", "each", "start", "\x00", [], [[]], {}, {"a": {}}, ["met"], "{{ steps }}"]
    refused = 0
    for _ in range(300):
        document = reading.as_document(SOUND)
        for _ in range(chance.randint(1, 3)):
            with suppress(LookupError, TypeError, AttributeError):
                place = chance.choice([document, document["tests"][0], *document["nodes"]])
                place[chance.choice([*place, "on_error"])] = chance.choice(junk)
        refused += bool(validation.validate(steward, document).errors)
    assert 200 < refused < 300
