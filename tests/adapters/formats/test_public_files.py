from apps.adapters.formats import ocr
from apps.sources.models import Source
from tests.support.documents import EXPECTED, PUBLIC, needs_public_files


@needs_public_files
def test_each_public_file_gives_what_is_expected_of_it_with_default_settings(acme):
    expected = {
        name: about for name, about in EXPECTED.items() if not (ocr.is_installed() and "visible_phrase" in about)
    }
    acme.add_files({name: (PUBLIC / "files" / name).read_bytes() for name in expected})

    for name, about in expected.items():
        source = acme.get(Source, external_id=name)
        if about["phrase"] is None:
            cause, detail = about["no_text_reason"].split(": ")
            assert (cause in source.problem, detail.split(", ")[-1] in source.problem) == (True, True), name
            continue
        assert source.document_type == {"txt": "text", "eml": "email"}.get(about["format"], about["format"])
        hits = acme.search("bot", about["phrase"])["hits"]
        versions = [hit["version_id"] for hit in hits if hit["external_id"] == name]
        assert versions, name
        assert about["phrase"] in acme.call("bot", "source_read", version_id=versions[0]).json()["text"], name
