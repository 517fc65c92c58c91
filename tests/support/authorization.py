"""A stand-in OAuth authorization server on loopback, since no real provider can be reached from tests.

It really checks the client's secret, the redirect URI and the PKCE verifier. Codes and refresh tokens are good once.
"""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

CLIENT_ID, CLIENT_SECRET = "cortex", "a secret: with+signs"


class AuthorizationServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.signed_in = "someone"
        self.lifetime = 3600
        self.delay = 0
        self.codes, self.refresh_tokens, self.access_tokens = {}, {}, {}
        self.requests = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    @property
    def settings(self):
        return {"client_id": CLIENT_ID, "token_url": f"{self.url}/token", "scopes": ["orders", "refunds"]}

    def subject_of(self, headers):
        return self.access_tokens.get(headers.get("Authorization", "").removeprefix("Bearer "))

    def grant(self, form):
        """Whose tokens these are, or None."""
        if form["grant_type"] == "client_credentials":
            return CLIENT_ID
        if form["grant_type"] == "refresh_token":
            return self.refresh_tokens.pop(form["refresh_token"], None)
        subject, asked = self.codes.pop(form["code"], (None, {}))
        digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        proof = (base64.urlsafe_b64encode(digest).decode().rstrip("="), "S256", form["redirect_uri"])
        expected = tuple(map(asked.get, ("code_challenge", "code_challenge_method", "redirect_uri")))
        return subject if proof == expected else None


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        asked, code = dict(parse_qsl(urlsplit(self.path).query)), secrets.token_hex()
        self.server.codes[code] = (self.server.signed_in, asked)
        self._send(302, {}, Location=f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}")

    def do_POST(self):
        server = self.server
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        server.requests.append(form)
        time.sleep(server.delay)
        pair = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        if list(map(unquote, pair.split(":"))) != [CLIENT_ID, CLIENT_SECRET]:
            return self._send(401, {"error": "invalid_client"})
        if (subject := server.grant(form)) is None:
            return self._send(400, {"error": "invalid_grant"})
        access, refresh = secrets.token_hex(), secrets.token_hex()
        server.access_tokens[access] = server.refresh_tokens[refresh] = subject
        tokens = {"access_token": access, "refresh_token": refresh}
        return self._send(200, {"token_type": "Bearer", "expires_in": server.lifetime, **tokens})

    def _send(self, status, body, **headers):
        content = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass
