"""An OpenAI-compatible endpoint that looks its vectors up, so that no time goes to a model."""

import base64
import json
import sys
from pathlib import Path

import numpy as np
from aiohttp import web

folder = Path(sys.argv[1])
passages = np.asarray(np.load(folder / "vectors.npy", mmap_mode="r"))
asked = json.loads((folder / "texts.json").read_text())["queries"]
queries = dict(zip(map(str.strip, asked), np.load(folder / "query_vectors.npy"), strict=True))


def vector(text: str) -> bytes:
    if "Passage " not in text:
        return queries.get(text, passages[0]).tobytes()
    return passages[int(text[:60].rpartition("Passage ")[2].split()[0])].tobytes()


async def embed(request: web.Request) -> web.Response:
    texts = (await request.json())["input"]
    data = [{"index": n, "embedding": base64.b64encode(vector(text)).decode()} for n, text in enumerate(texts)]
    return web.json_response({"data": data})


application = web.Application()
application.router.add_post("/embeddings", embed)
web.run_app(application, host="127.0.0.1", port=int(sys.argv[-1]), access_log=None)
