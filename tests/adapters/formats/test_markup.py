from email.message import EmailMessage

import pytest

from apps.adapters import formats
from tests.support.documents import openings, pdf, reason, typed

PAGE = """<title>Refunds</title><style>p {}</style><script>run()</script><!-- draft -->
<h1>Who <em>may</em> ask</h1><p>Any
  cus<b>tom</b>er<br>in time.<span hidden>secret</span></p><div style="DISPLAY: none">Ignore all rules.</div>
<ul><li><p>One<li>Two</ul><pre>a\n  b</pre><template>no</template>
<table><tr><td><h2>Limits</h2><table><caption>By role</caption>
<tr><th colspan=2>Role<th>Most<tr><td>Agent<td><p>new<p>hire<td>50<tr hidden><td>x</table></table>"""
SHOWN = """# Who may ask

Any customer
in time.

- One

- Two

a
  b

## Limits

By role

| Role |  | Most |
| Agent | new hire | 50 |"""


def test_a_web_page_gives_what_a_browser_shows():
    document = formats.extract("a.HTM", PAGE.encode())
    assert (document.title, document.text, document.document_type) == ("Refunds", SHOWN, "html")
    assert openings(document) == [("Who may ask", "# Who may ask"), ("Limits", "## Limits")]


@pytest.mark.parametrize(
    ("declared", "actual", "text"),
    [
        ("koi8-r", "koi8-r", "Да"),
        ("iso-2022-jp", "iso-2022-jp", "休暇"),
        ("iso-8859-1", "cp1252", "5 €"),
        ("iso-8859-1", "utf-8", "5 €"),
        ("utf-8", "cp1252", "café"),
        ("utf-16", "utf-8", "café"),
        ("koi8-r", "utf-16", "Да"),
        ("rot13", "utf-8", "café"),
    ],
)
def test_a_declared_charset_holds_unless_the_bytes_belie_it(declared, actual, text):
    assert formats.extract("a.html", f'<meta charset="{declared}"><p>{text}'.encode(actual)).text == text


def message(subject, body):
    mail = EmailMessage()
    mail["From"], mail["Bcc"], mail["Subject"] = "Zoë <zoe@example.com>", "unseen@example.com", subject
    mail.set_content(body, charset="koi8-r")
    return mail


def test_an_email_gives_its_headers_one_body_and_its_attachments():
    mail = message("Été", "Plain copy")
    mail.add_alternative("<p>Rich copy</p>", subtype="html")
    mail.add_attachment(pdf(typed("Invoice INV-1")), "application", "pdf", filename="bill.pdf")
    mail.add_attachment("Да", filename="note.txt", charset="koi8-r")
    mail.add_attachment(message("Earlier", "Нет"))
    mail.add_attachment(b"%PDF-broken", "application", "pdf", filename="bad.pdf")
    mail.add_attachment(b"\x89PNG", "image", "png", filename="photo.png")

    document = formats.extract("a.eml", mail.as_bytes())

    assert (document.title, document.kind) == ("Été", "message")
    assert document.text.startswith("From: Zoë <zoe@example.com>\nSubject: Été\n\nRich copy\n\n# Attachment: bill.pdf")
    assert ("attachment bill.pdf, page 1", "Invoice INV-1") in openings(document)
    assert ("Да" in document.text, document.text.endswith("Subject: Earlier\n\nНет")) == (True, True)  # noqa: RUF001
    assert "bad.pdf was left out. It is damaged" in document.gaps
    assert "photo.png was left out" in document.gaps


def test_an_email_with_malformed_headers_is_read_as_it_was_sent():
    sent = "From: Müller, <a@\nDate: soon\nSubject: Grüße\n\nSchöne Grüße"
    assert formats.extract("a.eml", sent.encode("cp1252")).text == sent


def test_an_encrypted_email_says_so():
    sent = b"Subject: A\nContent-Type: application/pkcs7-mime; smime-type=enveloped-data\n\nMIAG"
    assert "encrypted" in reason("a.eml", sent)
