"""A stand-in MCP server in the handshake style, whose faults a test can script."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ORDER = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}


def definition(name, **fields):
    return {"name": name, "description": f"The tool {name}.", "inputSchema": ORDER, **fields}


class HangUp(Exception):
    """Drops the connection without an answer."""


class Status(Exception):
    """Answers with this HTTP status and these headers."""


class ScriptedUpstream(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/mcp"
        self.tools = [definition("lookup"), definition("refund")]
        self.sessions = set()
        self.calls = []
        self.headers_seen = []
        self.streams = False
        self.stale_session_status = 404
        self.on_list = lambda params: {"tools": self.tools}
        self.on_call = self.echo

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.stop()

    def stop(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        pass  # Cortex hangs up on answers that are late or too large

    @staticmethod
    def echo(params):
        arguments = params["arguments"]
        return {"content": [{"type": "text", "text": json.dumps(arguments)}], "structuredContent": arguments}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.headers_seen.append(self.headers)
        server.last_path = self.path
        method, session = message["method"], self.headers["Mcp-Session-Id"]
        try:
            if method == "initialize":
                server.sessions.add(session := uuid.uuid4().hex)
                result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
            elif session not in server.sessions:
                raise Status(server.stale_session_status if session else 400, {})
            elif "id" not in message:
                raise Status(202, {})
            elif method == "ping":
                result = {}
            elif method == "tools/list":
                result = server.on_list(message["params"])
            else:
                server.calls.append(message["params"])
                result = server.on_call(message["params"])
        except HangUp:
            return None
        except Status as status:
            return self._send(*status.args, b"")
        answer = {"jsonrpc": "2.0", "id": message["id"], **(result if "error" in result else {"result": result})}
        if not server.streams:
            headers = {"Content-Type": "application/json", "Mcp-Session-Id": session}
            return self._send(200, headers, json.dumps(answer).encode())
        notice = json.dumps({"jsonrpc": "2.0", "method": "notifications/message", "params": {}})
        lines = "".join(f"data: {line}\r\n" for line in json.dumps(answer, indent=1).splitlines())
        body = f": hello\r\n\r\nid: 1\r\ndata:\r\n\r\ndata: {notice}\r\n\r\nevent: message\r\n{lines}\r\n"
        return self._send(200, {"Content-Type": "text/event-stream", "Mcp-Session-Id": session}, body.encode())

    def _send(self, status, headers, body):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass
