import pytest

from apps.adapters import formats
from apps.core.errors import Invalid
from tests.support.documents import openings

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


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        *[
            ("cp1252", text)
            for text in (
                "Price: £5",
                "naïve",
                "nom à afficher",
                "½ cup",
                "USAGov en Español",
                "15,50 €",
                "Þór",
                "“Yes”",
            )
        ],
        ("cp1250", "Każdy pracownik ma prawo do pięciu tygodni płatnego urlopu."),
        ("cp1251", "Каждый сотрудник имеет право на оплачиваемый отпуск."),
        ("cp932", "社員は毎年五週間の有給休暇を取ることができます。"),
        ("gbk", "每位员工每年都有五周的带薪假期。"),
        ("utf-16-le", "Every employee has five weeks of leave."),
        ("utf-16-be", "Каждый сотрудник имеет право на оплачиваемый отпуск."),
    ],
)
def test_an_encoding_is_told_from_the_bytes(encoding, text):
    assert formats.extract("a.txt", text.encode(encoding)).text == text


def test_accents_far_into_a_file_count():
    text = "Plain words.\n" * 20_000 + "Каждый сотрудник имеет право на оплачиваемый отпуск."
    assert formats.extract("a.txt", text.encode("cp1251")).text == text


def test_the_connectors_encoding_settles_all_but_unicode():
    for encoding in ("koi8-r", "utf-8", "utf-16"):
        assert formats.extract("a.txt", "Да".encode(encoding), "koi8-r").text == "Да"
    with pytest.raises(Invalid, match="cp932"):
        formats.extract("a.txt", b"caf\x81", "cp932")


def test_markdown_has_a_place_at_each_heading_but_not_in_code():
    page = b"Intro\n\n# Leave\n```sh\n# a remark\n```\n## In [C#](/c) ##\nText\n\n---\n\nSick days\n---\nText"
    document = formats.extract("a.md", page)
    assert document.title == "Leave"
    assert openings(document) == [("Leave", "# Leave"), ("In C#", "## In [C#](/c) ##"), ("Sick days", "Sick days")]


@pytest.mark.parametrize(
    ("written", "seen"),
    [
        ("A<!-- draft\n# Old -->B<script>x()</script>{% comment %}no{% endcomment %}", "AB"),
        ('[Leave]({% page "/leave/" %}) in {% slack_channel "help" %}{% image "a.png" %}', "[Leave](/leave/) in help"),
        ('{% include "alert.html"\n  content:"Save 5% now" %}', "Save 5% now"),
        ("{% raw %}{% page %}{% endraw %}", "{% page %}"),
        ("`<!-- a -->`\n```\n{% b %}\n```", "`<!-- a -->`\n```\n{% b %}\n```"),
        ("An arrow <!-- that is never closed", "An arrow <!-- that is never closed"),
    ],
)
def test_markdown_loses_only_what_its_built_page_would_not_show(written, seen):
    assert formats.extract("a.md", written.encode()).text == seen


@pytest.mark.parametrize("piece", ["<!--", "{% ", "{% comment %}", "<style>", "\n```x", "[", "`"])
def test_markup_that_is_never_closed_is_kept(piece):
    page = "# " + piece * 100_000 + "."
    assert formats.extract("a.md", page.encode()).text == page


def test_front_matter_may_nest():
    assert formats.extract("a.md", b"---\nnested: {title: no}\ntitle: 2024\n---\nBody").title == "2024"
    assert formats.extract("a.md", b"---\ndeep: " + b"[" * 9000 + b"]" * 9000 + b"\n---\nBody").text.endswith("Body")


def test_a_stray_byte_in_utf8_spoils_only_itself():
    assert formats.extract("a.txt", PAGE.encode() + b"\x92").text == PAGE + "\ufffd"


TABLE = "| Name | Amount |\n| Lozano, Dr | 1,5 |\n| Zoë | 2,5 |"


@pytest.mark.parametrize(
    "saved",
    [
        'Name,Amount\n"Lozano, Dr","1,5"\nZoë,"2,5"\n',
        'Name, Amount\n"Lozano, Dr", "1,5"\n\nZoë, "2,5"',
        "Name;Amount;;\r\nLozano, Dr;1,5;;\r\n;;;\r\nZoë;2,5;;\r\n",
        "\tName\tAmount\n\tLozano, Dr\t1,5\n\tZoë\t2,5\n",
        'sep=:\nName:Amount\n"Lozano,\nDr":1,5\nZoë:2,5',
        "Refunds\n\nName;Amount\nLozano, Dr;1,5\nZoë;2,5",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(saved):
    document = formats.extract("a.csv", saved.encode("cp1252"))
    assert document.text.removeprefix("| Refunds |\n") == TABLE
    assert document.schema_hash == formats.extract("b.tsv", b"NAME\tAMOUNT\nOther\t9").schema_hash
    assert document.schema_hash != formats.extract("b.tsv", b"Name\tTotal\nOther\t9").schema_hash


@pytest.mark.parametrize("name", ["notes.txt", "notes.md"])
@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("Fire drill\n\nLeave by the stairs.", "Fire drill"),
        ("Fire drill\n" + "Leave by the stairs. " * 20, "Fire drill"),
        ("Dear all,\n\nLeave by the stairs.", "notes"),
        ("Leave by the stairs and\nmeet in the yard.", "notes"),
    ],
)
def test_an_opening_line_that_stands_apart_is_the_title(name, text, title):
    assert formats.extract(name, text.encode()).title == title
