"""A stand-in MCP server over stdio, whose faults a call can ask for. Its argument is the one style that it speaks."""

import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

STYLE = sys.argv[1]
TOOLS = [{"name": name, "inputSchema": {"type": "object"}} for name in ("lookup", "refund")]
writing = threading.Lock()


def say(**message):
    with writing:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(request_id, arguments):
    if "note" in arguments:
        with Path(arguments["note"]).open("a") as file:
            print(os.getpid(), file=file)
    while "until" in arguments and not Path(arguments["until"]).exists():
        time.sleep(0.01)
    if arguments.get("crash"):
        os._exit(1)
    if "error" in arguments:
        say(id=request_id, error={"code": arguments["error"], "message": "The bridge gave up."})
        return
    facts = {
        "arguments": sys.argv[2:],
        "pid": os.getpid(),
        "environment": dict(os.environ),
        "padding": "x" * arguments.get("pad", 0),
    }
    if arguments.get("spawn"):
        facts["child"] = subprocess.Popen(["sleep", "120"]).pid
    say(id=request_id, result={"content": [], "structuredContent": facts})


print("A banner that is not JSON.", flush=True)
greeted = False
for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request:
        continue
    method, params = request["method"], request["params"]
    if STYLE == "handshake" and method == "initialize":
        greeted = True
        say(id=request["id"], result={"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}})
    elif STYLE == "handshake" and not greeted:
        sys.exit("It was not greeted first.")
    elif STYLE == "stateless" and "io.modelcontextprotocol/protocolVersion" not in params.get("_meta", {}):
        say(id=request["id"], error={"code": -32602, "message": "_meta is missing."})
    elif method == "server/discover":
        say(id=request["id"], result={"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}})
    elif method == "tools/list":
        say(id=request["id"], result={"tools": TOOLS})
    else:
        threading.Thread(target=call, args=[request["id"], params["arguments"]], daemon=True).start()
