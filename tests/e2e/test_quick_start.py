import json
import re
import sys
from pathlib import Path

from playwright.sync_api import expect

from tests.e2e.instance import PASSWORD
from tests.support.clients import McpClient

PROGRAM = [str(Path(__file__).parents[1] / "support" / "program.py"), "handshake"]


def test_a_person_connects_their_client_and_confirms_their_agents_write(running, visit, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "garden.md").write_text("Plant the tulips in October.")
    server = {"command": sys.executable, "args": PROGRAM, "env": {"KEY": "s3cret-of-mine"}}
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"shop": server}}))

    done = running.run("connect", tmp_path / "mcp.json", "--folder", tmp_path / "notes", "--for", "newcomer")

    entry = json.loads(done.stdout)["mcpServers"]["cortex"]
    assert entry["url"] == f"{running.address}/mcp"
    agent = McpClient(running.address, entry["headers"]["Authorization"].removeprefix("Bearer "))
    assert agent.call("search", query="tulips").structured_content["hits"][0]["external_id"] == "garden.md"
    held = agent.call("shop_refund", order="A-1").structured_content

    page = visit(running, path=re.search(r"\S+/welcome/\S+", done.stderr)[0])
    for field in page.locator("input[type=password]").all():
        field.fill(PASSWORD)
    page.get_by_role("button", name="Set my password").click()
    page = visit(running, "newcomer", PASSWORD, held["approval_url"])
    page.get_by_role("button", name="Approve").click()
    state = agent.call("call_get", call_id=held["call_id"], wait_seconds=50).structured_content
    assert state["status"] == "succeeded"
    assert "s3cret" not in str(state) + done.stdout + done.stderr


def test_a_steward_adds_a_toolset_and_a_client_gets_only_its_tools(running, visit):
    page = visit(running, "demo-admin", path="/admin/toolsets/toolset/add/")
    page.get_by_label("Name").fill("till")
    page.locator("#id_tools").fill("desk_lookup\ndesk_lokup")
    page.locator("[name=_continue]").click()
    expect(page.locator("#content")).to_contain_text(f"{running.address}/mcp/till")
    expect(page.locator("#content")).to_contain_text("No tool matches desk_lokup")

    client = McpClient(running.address, running.token("demo-bot"), toolset="till")
    assert {tool.name for tool in client.list_tools()} == {"desk_lookup", "call_get"}
