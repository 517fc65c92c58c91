"""The official conformance suite, against Cortex in front of a real upstream."""

import json
import re
import subprocess
import sys

import pytest

from cortex.home import free_port
from tests.support import conformance_upstream, packages
from tests.support.servers import serving

READS = {name: {"capability": "read"} for name in conformance_upstream.TOOLS}
CALLS = ["simple-text", "image", "audio", "embedded-resource", "mixed-content", "error", "with-progress"]
BOTH = {"tools-list", "json-schema-2020-12", "dns-rebinding-protection", *(f"tools-call-{kind}" for kind in CALLS)}
APPLY = {
    "2025-11-25": BOTH | {"server-initialize", "ping"},
    "2026-07-28": BOTH
    | {"server-stateless", "caching", "server-sse-multiple-streams"}
    | {"http-header-validation", "http-custom-header-server-validation"},
}
# Cortex declares tools alone, keeps no session, and never asks the client for anything.
UNDECLARED = re.compile("resource|prompt|completion|logging|task|sampling|elicitation|input-required|session|sse")
CHECKS_OF_THE_UNDECLARED = {
    "sep-2549-prompts-list-caching-hints",
    "sep-2549-resources-list-caching-hints",
    "sep-2549-resources-templates-list-caching-hints",
    "sep-2575-server-rejects-undeclared-capability",  # these two need a tool that asks the client to sample
    "sep-2575-missing-capability-http-400",
}


@pytest.fixture
def endpoint(acme, settings):
    """The suite cannot send a token, so it gets a port on which one is added."""
    from cortex.asgi import application

    authorization = (b"authorization", f"Bearer {acme.token('bot')}".encode())

    async def with_token(scope, receive, send):
        await application(scope | {"headers": [*scope.get("headers", ()), authorization]}, receive, send)

    with (
        serving(conformance_upstream.build().streamable_http_app(), free_port()) as upstream,
        serving(conformance_upstream.build_with_schema().streamable_http_app(), free_port()) as schemas,
        serving(with_token, free_port()) as address,
    ):
        assert acme.connect(f"{upstream}/mcp", "test", tools=READS).warnings == []
        assert acme.connect(f"{schemas}/mcp", "json", tools={}).warnings == []
        settings.CORTEX_ORIGINS = [address]
        yield f"{address}/mcp"


@pytest.mark.parametrize("revision", APPLY)
def test_the_scenarios_of_every_declared_capability_pass(acme, endpoint, tmp_path, revision):
    suite = packages.from_npm("@modelcontextprotocol/conformance", "0.2.0-alpha.12", "conformance")
    options = ["--url", endpoint, "--requirements", revision, "--output-dir", tmp_path / "results"]
    subprocess.run([*suite, "server", *options], check=False, timeout=300)
    checks = {
        re.fullmatch(r"server-(.+)-\d{4}-\d\d-\d\dT.*", path.parent.name)[1]: json.loads(path.read_text())
        for path in tmp_path.glob("results/*/checks.json")
    }

    for scenario in APPLY[revision]:
        counted = [check for check in checks.pop(scenario) if check["id"] not in CHECKS_OF_THE_UNDECLARED]
        assert [check for check in counted if check["status"] in ("FAILURE", "WARNING")] == []
        assert any(check["status"] == "SUCCESS" for check in counted)
    assert [scenario for scenario in checks if not UNDECLARED.search(scenario)] == []
    # The suite would take a refusal for a tool's text or error.
    assert acme.events(type="call.succeeded", tool="test_simple_text")
    assert acme.events(type="call.failed", tool="test_error_handling")


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_progress_is_relayed_without_its_text(acme, mode):
    acme.connect(None, "test", config={"command": [sys.executable, "-I", conformance_upstream.__file__]}, tools=READS)
    heard = []

    async def listen(progress, total, message):
        heard.append((progress, total, message))

    assert acme.mcp("bot", mode).call("test_tool_with_progress", on_progress=listen).content[0].text == "Done."
    assert heard == [(0, 100, None), (50, 100, None), (100, 100, None)]
