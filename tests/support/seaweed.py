"""A real S3 store on loopback."""

import json
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import httpx2
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from cortex.home import free_port
from tests.support import packages
from tests.support.servers import eventually

BUCKET = "shared"
KEY_ID, SECRET = "cortex-reader", "reader-secret-for-tests"
IDENTITIES = [
    {"name": "owner", "credentials": [{"accessKey": "owner", "secretKey": "owner"}], "actions": ["Admin"]},
    {"name": "reader", "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET}], "actions": ["Read", "List"]},
    {"name": "lister", "credentials": [{"accessKey": "lister", "secretKey": SECRET}], "actions": ["List"]},
]


class Store:
    def __init__(self, url):
        self.url = url
        self.http = httpx2.Client(trust_env=False, timeout=60)

    def send(self, method, path, content=b""):
        request = AWSRequest(method, f"{self.url}/{quote(path)}", data=content)
        S3SigV4Auth(Credentials("owner", "owner"), "s3", "us-east-1").add_auth(request)
        return self.http.request(method, request.url, content=content, headers=dict(request.headers))

    def fill(self, folder, objects):
        for key, text in objects.items():
            self.send("PUT", f"{BUCKET}/{folder}/{key}", text.encode()).raise_for_status()

    def is_ready(self):
        with suppress(httpx2.HTTPError):
            self.send("PUT", BUCKET)
            self.fill("ready", {"ready": "yes"})
            return True


@contextmanager
def running(folder):
    """Its second write stalls until about 15 s after the start."""
    prefix = packages._installed(
        "seaweedfs-4",
        lambda into: [
            [sys.executable, "-c", packages.INSTALL_FROM_CONDA, "seaweedfs 4.*", into, into.parent / "conda"]
        ],
    )
    (folder / "identities.json").write_text(json.dumps({"identities": IDENTITIES}))
    ports = {
        f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    options = ports | {
        "dir": folder,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "s3.config": folder / "identities.json",
        "master.telemetry": "false",
        "master.peers": "none",
        "master.volumeSizeLimitMB": 8,
        "s3.port.iceberg": 0,
        "volume.max": 100,
        "volume.minFreeSpace": 0,
        "filer.localSocket": folder / "filer.sock",
        "s3.localSocket": folder / "s3.sock",
    }
    command = [prefix / "bin" / "weed", "server", "-filer", "-s3", *(f"-{key}={it}" for key, it in options.items())]
    store = Store(f"http://127.0.0.1:{ports['s3.port']}")
    one_volume = {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}  # and not seven
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, env=one_volume, stdout=log, stderr=log) as server,
    ):
        try:
            eventually(lambda: server.poll() is not None or store.is_ready())
            assert server.poll() is None, (folder / "log").read_text()
            yield store
        finally:
            store.http.close()
            server.kill()
            for port in ports.values():
                for socket in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                    socket.unlink()
