import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from apps.adapters import formats
from apps.adapters.s3 import driver, requests
from apps.connectors.models import Connector
from apps.sources.models import Source
from tests.support import seaweed
from tests.support.company import code

ODD = ["a b+c.txt", "100%25 sure?#.txt", "Zürich/日本語.md", "x&y=<z>'.txt", "tilde~(1)*.txt"]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with seaweed.running(tmp_path_factory.mktemp("s3")) as store:
        yield store


def connect(acme, endpoint, secret=seaweed.SECRET, **config):
    acme.rest("admin", "POST", "secrets/", {"name": "key", "value": secret}).raise_for_status()
    config = {
        "endpoint": endpoint,
        "bucket": seaweed.BUCKET,
        "prefix": acme.name,
        "access_key_id": seaweed.KEY_ID,
    } | config
    acme.apply(
        connectors=[{"name": "docs", "type": "s3", "config": config, "secret": "key", "readers": ["everyone"]}],
        grants=[{"name": "docs", "to": "everyone", "connector": "docs", "allow": ["*"]}],
    )
    return acme.sync()


def test_a_bucket_is_synced_a_page_at_a_time_and_only_what_changed_is_read_again(acme, store, monkeypatch):
    monkeypatch.setattr(driver, "KEYS_PER_PAGE", 2)
    monkeypatch.setattr(formats, "LARGEST_FILE", 5000)
    inside = {name: f"Note {number}." for number, name in enumerate(ODD)}
    inside |= {"big.txt": "x" * 6000, "a.zip": "x", ".git/a.md": "Hidden."}
    store.fill(acme.name, {f"our docs/{key}": text for key, text in inside.items()} | {"our docs-hr/pay.txt": "Pay."})

    sync = connect(acme, store.url, prefix=f"{acme.name}/our docs")

    assert (sync.error, sync.added, sync.skipped) == ("", len(ODD), 1)
    assert [(item["external_id"], "limit" in item["reason"]) for item in sync.failed] == [("big.txt", True)]
    listed = acme.call("intern", "docs_list").json()["structuredContent"]["files"]
    assert sorted(file["path"] for file in listed) == sorted(ODD)
    assert acme.call("intern", "docs_read", path=ODD[1]).json()["structuredContent"]["text"] == "Note 1."
    assert acme.get(Source, external_id=ODD[0]).read_as == seaweed.KEY_ID

    store.fill(acme.name, {f"our docs/{ODD[0]}": "Note 9."})
    store.send("DELETE", f"{seaweed.BUCKET}/{acme.name}/our docs/{ODD[2]}").raise_for_status()
    paths, get = [], requests.get
    monkeypatch.setattr(requests, "get", lambda link, path: paths.append(path) or get(link, path))
    sync = acme.sync()
    assert (sync.updated, sync.removed) == (1, 1)
    assert [path for path in paths if path.startswith("/")] == [f"/{acme.name}/our%20docs/a%20b%2Bc.txt"]


def test_a_wrong_secret_is_refused_and_the_machines_own_credentials_are_never_used(acme, store, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "owner")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "owner")
    store.fill(acme.name, {"a.txt": "Apples."})

    assert "refused Cortex's access key" in connect(acme, store.url, secret="not-the-secret").error
    assert acme.get(Connector).credential_refused
    acme.apply(connectors=[{"name": "open", "type": "s3", "config": {"endpoint": store.url, "bucket": seaweed.BUCKET}}])
    assert "does not let Cortex list" in acme.sync("open").error
    assert not acme.all(Source).exists()


def test_an_object_that_may_be_listed_but_not_read_is_denied(acme, store):
    store.fill(acme.name, {"a.txt": "Apples."})
    assert connect(acme, store.url, access_key_id="lister").status == "succeeded"
    assert acme.get(Source).permission == "denied"


def test_staff_cannot_reach_a_private_endpoint_by_address_or_by_name(acme, store):
    def add(url):
        body = {"name": "docs", "type": "s3", "config": {"endpoint": url, "bucket": seaweed.BUCKET}}
        return acme.rest("admin", "POST", "connectors/", body)

    assert code(add(store.url)) == "denied"
    add(store.url.replace("127.0.0.1", "localhost")).raise_for_status()
    assert "private" in acme.sync().error


ENDLESS = "<IsTruncated>true</IsTruncated><NextContinuationToken>again</NextContinuationToken>"


@pytest.mark.parametrize(
    ("status", "body", "error"),
    [
        (503, "<Error><Code>SlowDown</Code></Error>", "slow down"),
        (200, f"<ListBucketResult>{ENDLESS}</ListBucketResult>", "where its list"),
        (200, "<html>Sign in</html>", "list of objects"),
    ],
)
def test_throttling_and_answers_that_are_no_whole_list_fail_the_sync(acme, status, body, error):
    """With a stand-in, since a real store does none of this on demand."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        sync = connect(acme, f"http://127.0.0.1:{server.server_port}")
        server.shutdown()
    assert error in sync.error
    assert acme.get(Connector).is_backing_off == (status == 503)
