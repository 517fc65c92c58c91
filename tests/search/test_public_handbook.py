import os
from pathlib import Path

import pytest

HANDBOOK = Path(os.environ.get("CORTEX_TEST_DATA", "absent"), "handbook/tts").resolve()


@pytest.mark.skipif(not HANDBOOK.is_dir(), reason="The handbook is not in $CORTEX_TEST_DATA")
def test_a_real_handbook_is_read_whole_and_searched(acme, embedder):
    files = {str(path.relative_to(HANDBOOK)): path.read_bytes() for path in HANDBOOK.rglob("*") if path.is_file()}

    sync = acme.add_files(files)

    assert (sync.added, sync.failed) == (len(files), [])
    hit = acme.search("bot", "how much paid parental leave can I take")["hits"][0]
    assert hit["external_id"].endswith("paid-parental-leave.md")
    assert hit["text"] in acme.call("bot", "source_read", version_id=hit["version_id"]).json()["text"]
