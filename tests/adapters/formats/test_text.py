import pytest

from apps.adapters import formats

PAGE = "# Congés payés\n\nChaque salarié a droit à cinq semaines de congés payés par année, à prendre dès l'été.\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(encoding, newline):
    saved = PAGE.replace("\n", newline).encode(encoding)
    document = formats.extract("PAGE.MD", saved)
    assert (document.title, document.text) == ("Congés payés", PAGE.strip())


@pytest.mark.parametrize(
    ("content", "title", "text"),
    [
        ("---\ntitle: Front\n---\n# Heading\nBody", "Front", "# Heading\nBody"),
        ("---\ntitle: [unclosed\n---\nBody", "page", "---\ntitle: [unclosed\n---\nBody"),
        ("---\nA rule, then prose\n---\nBody", "page", "---\nA rule, then prose\n---\nBody"),
        ("Prose\n---\ntitle: no\n---\nBody", "page", "Prose\n---\ntitle: no\n---\nBody"),
        ("\n\n## Second level ##\nBody", "Second level", "## Second level ##\nBody"),
    ],
)
def test_a_title_comes_from_front_matter_or_a_heading_and_no_prose_is_lost(content, title, text):
    document = formats.extract("page.md", content.encode())
    assert (document.title, document.text) == (title, text)
