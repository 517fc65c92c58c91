import shutil

import pytest

from apps.adapters import syncing
from apps.adapters.models import Sync
from apps.connectors.models import Connector
from apps.search import indexing, retrieval, segments, tasks
from apps.search.models import Chunk, Embedding, Segment

pytestmark = pytest.mark.usefixtures("embedder")

FILES = {"fleet.txt": "car car", "lunch.txt": "Soup is served at noon."}


def manual(changed=""):
    return "".join(
        f"## Part {n}\n{changed * (n == 2)}" + f"Step {n} is to check the valve. " * 24 + "\n\n" for n in range(5)
    )


def catch_up(acme):
    assert acme.get(Connector).pk in indexing.behind()
    tasks.catch_up(str(acme.get(Connector).pk))
    assert acme.get(Connector).pk not in indexing.behind()


@pytest.mark.parametrize("speaks_base64", [True, False])
def test_vectors_can_come_from_an_openai_compatible_endpoint(acme, embedder, settings, speaks_base64):
    settings.CORTEX_EMBEDDING_KEY, embedder.speaks_base64 = "k3y", speaks_base64
    acme.add_files(FILES)
    assert acme.found("bot", "automobile") == ["fleet.txt"]
    assert embedder.keys == {b"Bearer k3y"}


def test_only_the_passage_that_changed_is_embedded_again(acme, embedder):
    acme.add_files({"manual.md": manual()})
    assert len(embedder.texts) == 5
    acme.add_files({"manual.md": manual("First put on gloves. ")})
    assert ["gloves" in text for text in embedder.texts[5:]] == [True]
    assert Embedding.objects.filter(connector=acme.get(Connector)).count() == 5
    assert "gloves" in acme.search("bot", "gloves")["hits"][0]["text"]


def test_a_deleted_file_leaves_nothing_in_the_index(acme):
    acme.add_files(FILES | {"other.txt": "Another note."})
    (acme.folder / "docs/fleet.txt").unlink()
    acme.sync()
    assert acme.found("bot", "car") == []
    connector = acme.get(Connector)
    assert Embedding.objects.filter(connector=connector).count() == Segment.objects.get(connector=connector).size == 2


def test_after_a_change_of_model_old_vectors_are_never_compared(acme, settings):
    acme.add_files(FILES)
    settings.CORTEX_EMBEDDING_MODEL = "second"
    assert acme.search("bot", "automobile") == {"hits": [], "warnings": [retrieval.FILLING_IN]}
    assert acme.found("bot", "soup") == ["lunch.txt"]
    catch_up(acme)
    assert (acme.found("bot", "automobile"), acme.search("bot", "automobile")["warnings"]) == (["fleet.txt"], [])


def test_while_the_endpoint_is_down_keywords_work_and_search_says_so(acme, embedder):
    embedder.status = 503
    assert acme.add_files(FILES).warning == indexing.NO_MODEL
    result = acme.search("bot", "soup")
    assert ([hit["external_id"] for hit in result["hits"]], result["warnings"]) == (["lunch.txt"], [indexing.NO_MODEL])
    embedder.status = 200
    catch_up(acme)
    assert len(embedder.texts) == 2


def test_a_passage_that_the_endpoint_finds_too_long_holds_up_no_other(acme, embedder):
    embedder.longest = 500
    assert acme.add_files(FILES | {"long.txt": "word " * 200, "fits.txt": "text " * 90}).warning == ""
    assert [text.count("text") for text in embedder.texts if "text" in text] == [90]
    assert "fleet.txt" not in acme.found("bot", "automobile " * 100)
    assert acme.found("bot", "automobile") == ["fleet.txt"]


def test_vectors_made_before_an_interruption_are_searched_and_kept(acme, embedder, monkeypatch):
    embedder.status = 503
    acme.add_files(FILES)
    embedder.status = 200
    monkeypatch.setattr(indexing, "EMBEDDING_BATCH", 1)
    monkeypatch.setattr(tasks, "SLICE_SECONDS", 0)
    tasks.catch_up(str(acme.get(Connector).pk))
    assert len(embedder.texts) == 1
    monkeypatch.undo()
    catch_up(acme)
    assert len(embedder.texts) == 2


def test_the_language_is_a_setting_and_a_change_of_it_is_followed(acme, settings):
    acme.add_files({"de.txt": "Die alten Häuser stehen leer."})
    assert acme.found("bot", "Hauses") == []
    settings.CORTEX_SEARCH_LANGUAGE = "german"
    catch_up(acme)
    assert acme.found("bot", "Hauses") == ["de.txt"]


def test_the_index_files_are_a_cache(acme, settings):
    acme.add_files(FILES)
    shutil.rmtree(settings.CORTEX_INDEX)
    assert acme.found("bot", "automobile") == ["fleet.txt"]


def test_many_small_syncs_leave_few_segments_and_none_too_large(acme, monkeypatch):
    monkeypatch.setattr(segments, "LARGEST", 8)
    acme.add_files({"manual.md": manual() + manual("Twice. ")})
    for n in range(9):
        acme.add_files({f"{n}.txt": f"budget {n}"})
        assert len(acme.found("bot", "budget", limit=20)) == n + 1
    theirs = Segment.objects.filter(connector=acme.get(Connector))
    listed = sorted(pk for segment in theirs for pk in segment.chunk_ids)
    assert listed == sorted(Chunk.objects.filter(source__workspace=acme.workspace).values_list("pk", flat=True))
    assert len(theirs) <= 4
    assert max(segment.size for segment in theirs) <= 8


def test_new_text_does_not_wait_behind_a_backlog_of_vectors(acme, embedder, monkeypatch):
    monkeypatch.setattr(indexing, "EMBEDDING_BATCH", 1)
    monkeypatch.setattr(syncing, "TURN_SECONDS", 0)
    first = acme.add_files({"manual.md": manual()})
    assert (first.status, first.done, first.total) == ("indexing", 1, 5)

    acme.add_files({"lunch.txt": "Soup is served at noon."})
    assert len(embedder.texts) == 2
    assert acme.found("bot", "soup") == ["lunch.txt"]

    syncing.run_pending(first.connector_id, wait=True)
    assert list(acme.all(Sync).values_list("status", "added")) == [("succeeded", 1)] * 2
    assert acme.search("bot", "soup")["warnings"] == []
