import json
import sys
from pathlib import Path

import psutil
import pytest

from apps.connectors.models import Connector, ToolBinding
from apps.core.errors import Invalid
from apps.core.models import Secret
from apps.ledger.redaction import redact
from cortex.connect import adopting, client_files
from tests.support.company import code

PROGRAM = {"command": sys.executable, "args": [str(Path(__file__).parents[1] / "support" / "program.py"), "handshake"]}
AS_AN_EDITOR_SAVES_IT = """// My servers
{
  "inputs": [{"id": "key", "type": "promptString"},],
  "servers": {
    /* the shop's, } */
    "shop": {"url": "https://shop.example/a//b", "headers": {"X-Key": "a,]/*é*/", "X-Asked": "${input:key}"},},
    "local": {"command": "run", "args": ["${workspaceFolder}/data", 8], "env": {"KEY": "${env:MY_KEY}"}}, // mine
  },
}
"""


@pytest.fixture
def read(tmp_path):
    def read(servers):
        (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
        return client_files.read(tmp_path / "mcp.json")

    return read


def adopt(company, client, name="analyst"):
    adoption = adopting.Adoption(adopting.find_person(name, company.name))
    for server in client.servers:
        adoption.add_server(server)
    return [connector.name for connector in adoption.save()]


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")])
def test_a_file_is_read_as_editors_save_it(tmp_path, monkeypatch, encoding, newline):
    monkeypatch.setenv("MY_KEY", "from the shell")
    path = tmp_path / ".vscode" / "mcp.json"
    path.parent.mkdir()
    path.write_text(AS_AN_EDITOR_SAVES_IT, encoding, newline=newline)

    shop, local = client_files.read(path).servers

    assert (shop.config["url"], shop.secrets) == ("https://shop.example/a//b", {"X-Key": "a,]/*é*/", "X-Asked": ""})
    assert (local.config["command"], local.secrets) == (["run", f"{tmp_path}/data", "8"], {"KEY": "from the shell"})


@pytest.mark.parametrize(("text", "cause"), [("", "not valid JSON"), ('/* a\nb */{\n"a" 1}', "line 3"), ("[]", "no")])
def test_a_file_that_cannot_be_read_says_why(tmp_path, text, cause):
    (tmp_path / "mcp.json").write_text(text)
    with pytest.raises(Invalid, match=cause):
        client_files.read(tmp_path / "mcp.json")


def test_a_server_that_cannot_be_imported_is_named_and_the_others_are(read):
    client = read(
        {
            "good": {"command": "run --fast"},
            "off": {"command": "run", "disabled": True},
            "old": {"type": "sse", "url": "https://shop.example/sse"},
            "empty": {},
            "exposed": {"command": "run", "args": ["--key=${env:PATH}"]},
            "cortex": {"url": "https://cortex.example/mcp", "headers": {"Authorization": "Bearer ctx_earlier"}},
        }
    )
    assert [server.config["command"] for server in client.servers] == [["run", "--fast"]]
    assert list(client.skipped) == ["off", "old", "empty", "exposed"]


def test_only_what_may_be_a_credential_becomes_a_secret(read, tmp_path):
    plain = {"PORT": 80, "DATA": str(tmp_path), "NODE_OPTIONS": "--trace-warnings", "EMPTY": "", "MAX_TOKENS": 4000}
    plain |= {"GITHUB_TOOLSETS": "pull_requests", "APP_ENV": "production", "API_URL": "https://a1b2c3d4.example/v1"}
    hidden = {"KEY": "/not/a/path", "DB_PASS": "word", "SHOP": "x7Kq92LmZp04", "DB": "postgresql://app:word@db/shop"}
    [server] = read({"local": {"command": "run", "env": plain | hidden}}).servers
    assert server.secrets == hidden


def test_ordinary_arguments_stay_as_they_are(read):
    given = ["--no-auth", "serve", "--private-key", "./key.pem", "-e", "API_TOKEN", f"shop@sha256:{'a1' * 32}"]
    [server] = read({"local": {"command": "run", "args": given}}).servers
    assert (server.config["command"][1:], server.secrets) == (given, {})


def test_credentials_in_arguments_and_urls_become_secrets(acme, upstream, read):
    given = ["postgresql://app:s3cret-1@db/shop", "--api-key", "s3cret-2", "--token=s3cret-3", "--mode", "production"]
    local = PROGRAM | {"args": [*PROGRAM["args"], *given]}
    adopt(acme, read({"local": local, "shop": {"url": f"{upstream.url}?apiKey=s3cret%264&mode=production"}}))
    acme.apply(connectors=[{"name": "local", "tools": {"lookup": {"capability": "read", "approval_policy": None}}}])

    seen = acme.call("analyst", "local_lookup").json()["structuredContent"]

    assert psutil.Process(seen["pid"]).cmdline()[-6:] == given
    assert seen["arguments"][-1] == "production"
    assert upstream.last_path == "/mcp?apiKey=s3cret%264&mode=production"
    assert "s3cret" not in str(seen) + acme.ledger_text() + str(acme.listed("admin", "connectors"))


@pytest.mark.parametrize(
    "config",
    [
        {"command": ["run", "postgresql://app:s3cret@db/shop"]},
        {"command": ["run", "--api-key", "s3cret"]},
        {"command": ["run", "--header", "Authorization: Bearer s3cret"]},
        {"command": ["run"], "env": {"DB_PASSWORD": "s3cret"}},
        {"url": "http://127.0.0.1/mcp?apiKey=s3cret"},
        {"url": "http://127.0.0.1/mcp", "headers": {"X-Api-Key": "s3cret"}},
    ],
)
def test_a_credential_in_clear_is_refused_with_what_to_write(acme, config):
    with pytest.raises(Invalid, match="secret:NAME") as refusal:
        acme.apply(connectors=[{"name": "shop", "type": "mcp", "config": config, "enabled": False}])
    assert "s3cret" not in refusal.value.detail


def test_the_ledger_masks_query_parameters_that_name_a_credential():
    url = "https://shop.example/?apiKey={}&key=SHOP-1234&page_token=a1b2c3d4e5"
    assert redact(url.format("s3cret")) == url.format("[redacted]")


def test_a_person_confirms_their_own_agents_writes_and_nobody_else_gets_in(acme, upstream, read):
    adopt(acme, read({"My Shop": {"url": upstream.url, "headers": {"Authorization": "Bearer s3cret-of-mine"}}}))

    held = acme.hold("analyst+editor", "my-shop_refund")
    assert acme.decide("analyst", held).json()["status"] == "approved"
    assert acme.work(held, "analyst+editor")["status"] == "succeeded"

    assert upstream.headers_seen[-1]["Authorization"] == "Bearer s3cret-of-mine"
    assert "s3cret" not in acme.ledger_text() + str(acme.listed("admin", "connectors"))
    assert code(acme.call("lead", "my-shop_refund", order="A-1")) == "denied"


def test_a_second_run_changes_nothing_but_a_new_secret(acme, read):
    client = read({"local": PROGRAM | {"env": {"KEY": "first"}}})
    adopt(acme, client)
    acme.apply(connectors=[{"name": "local", "tools": {"lookup": {"capability": "read", "approval_policy": None}}}])
    before = len(acme.events())

    assert adopt(acme, client) == ["local"]
    assert len(acme.events()) == before
    adopt(acme, read({"local": PROGRAM | {"env": {"KEY": "second"}}}))
    assert acme.call("analyst", "local_lookup").json()["structuredContent"]["environment"]["KEY"] == "second"


def test_another_persons_connector_of_the_same_name_is_left_alone(acme, read):
    adopt(acme, read({"local": PROGRAM | {"env": {"KEY": "the analyst's"}}}))
    assert adopt(acme, read({"local": PROGRAM | {"env": {"KEY": "the intern's"}}}), "intern") == ["local-2"]
    assert acme.get(Secret, name="local-KEY").reveal() == "the analyst's"
    assert (acme.all(Connector).count(), acme.all(ToolBinding).count()) == (2, 4)


@pytest.mark.parametrize(("name", "cause"), [("bot", "not a person"), ("stranger", "not in the workspace")])
def test_it_is_only_for_a_person_of_the_workspace(acme, name, cause):
    with pytest.raises(Invalid, match=cause):
        adopting.find_person(name, acme.name)
