from datetime import datetime

import docx
import pptx
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from apps.adapters import formats
from tests.support.documents import openings, saved, workbook

BOX = "<w:txbxContent><w:p><w:r><w:t>In a box</w:t></w:r></w:p></w:txbxContent>"
REVISED = f"""<w:sdt {nsdecls("w")} xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006">
<w:sdtContent><w:p><w:r><w:t xml:space="preserve">Leave is </w:t></w:r>
<w:del><w:r><w:delText>20</w:delText></w:r></w:del><w:ins><w:r><w:t>26</w:t></w:r></w:ins>
<w:r><w:rPr><w:vanish/></w:rPr><w:t>secret</w:t></w:r><w:r><w:instrText>PAGE</w:instrText></w:r>
<w:r><mc:AlternateContent><mc:Choice>{BOX}</mc:Choice><mc:Fallback>{BOX}</mc:Fallback></mc:AlternateContent></w:r>
</w:p></w:sdtContent></w:sdt>"""
FOOTNOTES = (
    f"<w:footnotes {nsdecls('w')}><w:footnote><w:p><w:r><w:t>By law</w:t></w:r></w:p></w:footnote></w:footnotes>"
)


def test_a_word_document_is_read_in_order_with_its_margins():
    written = docx.Document()
    written.core_properties.title = "Microsoft Word - draft3.doc"
    written.add_heading("Leave", 2)._p.addnext(parse_xml(REVISED))
    cells = written.add_table(1, 2).rows[0].cells
    cells[0].text, cells[1].text = "Weeks", "26"
    written.sections[0].header.paragraphs[0].text = "Internal"
    written.sections[0].footer.paragraphs[0].text = "Revised in May"
    notes = Part(PackURI("/word/footnotes.xml"), "application/xml", FOOTNOTES.encode(), written.part.package)
    written.part.relate_to(notes, docx.opc.constants.RELATIONSHIP_TYPE.FOOTNOTES)

    document = formats.extract("a.docx", saved(written))

    assert document.title == "Leave"
    assert (
        document.text == "## Leave\n\nLeave is 26\nIn a box\n\n| Weeks | 26 |\n\nBy law\n\nInternal\n\nRevised in May"
    )
    assert [label for label, _ in openings(document)] == ["Leave", "footnotes", "page header", "page footer"]


def test_slides_are_read_from_the_top_with_notes_and_without_hidden_ones():
    deck = pptx.Presentation()
    hidden, slide = (deck.slides.add_slide(deck.slide_layouts[5]) for _ in range(2))
    hidden.shapes.title.text, slide.shapes.title.text = "Secret", "Plan"
    hidden.element.set("show", "0")
    slide.shapes.add_table(1, 1, 0, 900, 99, 99).table.cell(0, 0).text = "Lower"
    slide.shapes.add_group_shape().shapes.add_textbox(0, 100, 99, 99).text = "Upper"
    slide.notes_slide.notes_text_frame.text = "Speak slowly"

    document = formats.extract("a.pptx", saved(deck))

    assert (document.title, document.text) == ("Plan", "# Plan\n\nUpper\n\n| Lower |\n\nNotes: Speak slowly")
    assert (document.places, document.gaps) == ([(0, "slide 2")], "Left out as hidden: slide 1.")


def fill_refunds(book):
    book.set_properties({"title": "Refunds in May"})
    sheet = book.add_worksheet("May")
    sheet.write_row("C3", ["Order", "Day", "Amount", "Paid"])
    sheet.write_row("C5", [20391, None, 0.1 + 0.2, True])
    sheet.write_datetime("D5", datetime.fromisoformat("2024-05-01"), book.add_format({"num_format": "dd/mm/yy"}))
    sheet.write_formula("E6", "=E5*10", None, 3)
    sheet.write_formula("F6", "=1/0", None, "#DIV/0!")
    sheet.write_comment("C5", "Disputed")
    book.add_worksheet("Blank")


def test_a_workbook_gives_each_sheets_values_and_its_columns_hash():
    document = formats.extract("a.xlsx", workbook(fill_refunds))

    rows = "| Order | Day | Amount | Paid |\n| 20391 | 2024-05-01 | 0.3 | TRUE |\n|  |  | 3 | #DIV/0! |"
    assert (document.title, document.text) == ("Refunds in May", f"# May\n\n{rows}\n\nC5: Disputed")
    assert openings(document)[0] == ("sheet May", "# May")
    assert document.schema_hash == formats.extract("a.csv", b"Order,Day,Amount,Paid").schema_hash


def test_a_hidden_sheet_is_left_out():
    def fill(book):
        fill_refunds(book)
        sheet = book.add_worksheet("Pay")
        sheet.write("A1", "secret"), sheet.write_comment("A1", "secret"), sheet.hide()

    document = formats.extract("a.xlsx", workbook(fill))
    assert ("secret" in document.text, "hidden: the sheet Pay" in document.gaps) == (False, True)
