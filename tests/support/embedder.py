"""Stands in for an OpenAI-compatible embedding service. Texts that share words get like vectors."""

import base64
import json
import re
import zlib

import numpy as np


class Embedder:
    def __init__(self):
        self.texts, self.keys = [], set()
        self.status, self.longest, self.speaks_base64 = 200, 10_000, True

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return
        body, more = b"", True
        while more:
            message = await receive()
            body, more = body + message["body"], message["more_body"]
        asked = json.loads(body)
        status = 400 if max(map(len, asked["input"])) > self.longest else self.status
        self.keys.add(dict(scope["headers"]).get(b"authorization"))
        self.texts += asked["input"] if status == 200 else []
        data = [{"index": n, "embedding": self._vector(asked["model"], text)} for n, text in enumerate(asked["input"])]
        await send({"type": "http.response.start", "status": status, "headers": []})
        await send({"type": "http.response.body", "body": json.dumps({"data": data[::-1]}).encode()})

    def _vector(self, model, text):
        vector = np.zeros(100, "<f4")
        for word in re.findall(r"\w+", text.lower().replace("automobile", "car")):
            drawn = zlib.crc32(f"{model} {word}".encode())
            vector[drawn % 100] += 1 if drawn & 1024 else -1
        return base64.b64encode(vector.tobytes()).decode() if self.speaks_base64 else vector.tolist()
