import pytest

from apps.console.configuration import exporting
from apps.identity.models import Token
from apps.toolsets.models import Toolset
from tests.support.clients import McpClient
from tests.support.company import code

PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


@pytest.fixture
def shop(shop):
    shop.apply(toolsets=[{"name": "till", "tools": ["shop_look*", "connector_sync"]}])
    return shop


def till(company, who, mode="auto"):
    return McpClient(company.address, company.token(who), mode, "till")


def names(client):
    return {tool.name for tool in client.list_tools()}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_toolset_lists_and_calls_only_its_own_tools(shop, mode):
    client = till(shop, "bot", mode)
    assert names(client) == {"shop_lookup", "call_get"}
    assert client.call("shop_lookup", order="A-1").structured_content == {"order": "A-1"}
    assert client.call("shop_refund", order="A-1").structured_content["code"] == "not_found"
    assert [event.tool for event in shop.events(type="call.denied")] == ["shop_refund"]


def test_a_toolset_grants_nothing(shop, upstream):
    client = till(shop, "intern")
    assert names(client) == {"call_get"}
    assert client.call("shop_lookup", order="A-1").structured_content["code"] == "denied"
    assert upstream.calls == []


def test_a_change_to_a_toolset_counts_on_the_next_call(shop):
    def call():
        message = PING | {"method": "tools/call", "params": {"name": "shop_lookup", "arguments": {"order": "A-1"}}}
        return shop.rest("bot", "POST", f"{shop.address}/mcp/till", message)

    assert not call().json()["result"]["isError"]
    address = f"toolsets/{shop.get(Toolset).pk}/"
    shop.rest("steward", "PATCH", address, {"tools": ["search"]}).raise_for_status()
    assert call().json()["result"]["isError"]
    shop.rest("steward", "DELETE", address).raise_for_status()
    assert code(call()) == "not_found"


def test_a_toolset_is_unknown_to_other_workspaces_and_revoked_tokens(shop, other):
    assert code(other.rest("bot", "POST", f"{shop.address}/mcp/till", PING)) == "not_found"
    assert shop.rest("bot", "POST", f"{shop.address}/mcp/till", PING).status_code == 200
    shop.all(Token).update(revoked=True)
    for name in ("till", "nothing"):
        assert code(shop.rest("bot", "POST", f"{shop.address}/mcp/{name}", PING)) == "unauthenticated"


def test_other_built_ins_are_callable_but_listed_only_in_a_toolset(shop):
    shop.apply(grants=[{"name": "syncs", "to": "user:steward", "allow": ["connector_sync"]}])
    assert "connector_sync" not in names(shop.mcp("steward"))
    assert "connector_sync" in names(till(shop, "steward"))
    assert "sync_id" in shop.mcp("steward").call("connector_sync", connector="shop").structured_content


def test_toolsets_are_exported_as_they_are_applied(shop):
    document = exporting.export(shop.workspace)
    assert document["toolsets"] == [{"name": "till", "description": "", "tools": ["shop_look*", "connector_sync"]}]
    assert shop.apply(toolsets=document["toolsets"]).updated == []
