"""DuckDB over a folder of files, and over a file of its own."""

import io
import os
import subprocess
import sys
import zipfile
from datetime import date, datetime
from decimal import Decimal

import duckdb
import pytest

from apps.adapters.warehouses import querying
from apps.core.errors import Denied, Invalid
from cortex.home import ASSETS
from tests.support import warehouses
from tests.support.servers import eventually

SALES = [("Café", date(2024, 6, 13), Decimal("1234.50")), ("Bar", date(2024, 2, 1), Decimal("-0.10"))]


def folder(path, files, **config):
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return warehouses.Warehouse("duckdb", "", {"path": str(path)}).link(**config)


def rows(link, table="sales"):
    return querying.run(link, f"SELECT * FROM {table}").rows


def problems(link):
    return {table.name: table.problem for table in querying.introspect(link) if table.problem}


def workbook(**sheets):
    def cell(value):
        return f'<c t="inlineStr"><is><t>{value}</t></is></c>' if isinstance(value, str) else f"<c><v>{value}</v></c>"

    office = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    listed = "".join(f'<sheet name="{name}" sheetId="{n}" r:id="{name}"/>' for n, name in enumerate(sheets, start=1))
    links = "".join(f'<Relationship Id="{n}" Type="{office}/worksheet" Target="worksheets/{n}.xml"/>' for n in sheets)
    root = f'<Relationship Id="r" Type="{office}/officeDocument" Target="xl/workbook.xml"/>'
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        archive.writestr("xl/workbook.xml", f'<workbook xmlns:r="{office}"><sheets>{listed}</sheets></workbook>')
        archive.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        for name, lines in sheets.items():
            data = "".join(f"<row>{''.join(map(cell, line))}</row>" for line in lines)
            archive.writestr(f"xl/worksheets/{name}.xml", f"<worksheet><sheetData>{data}</sheetData></worksheet>")
    return content.getvalue()


def test_files_as_people_save_them_give_the_same_table(tmp_path):
    plain = "shop,sold_on,amount\nCafé,2024-06-13,1234.50\nBar,2024-02-01,-0.10\n"
    files = {
        "plain.csv": plain,
        "german.csv": "Shop;Sold on;Amount\r\nCafé;13.06.2024;1.234,50 €\r\nBar;01.02.2024;-0,10 €\r\n".encode(
            "cp1252"
        ),
        "american.csv": 'SHOP,Sold On,Amount\nCafé,6/13/24,"$1,234.50"\nBar,2/1/24,($0.10)\n',
        "named.csv": 'shop,sold_on,amount\nCafé,"June 13, 2024",1234.5\nBar,1-Feb-24,-.1\n',
        "unicode.tsv": plain.replace(",", "\t").encode("utf-16"),
        "titled.csv": "Sales by shop,,\nMade on,2024-07-01\n\n" + plain.replace("\n", "\n,,\n") + "Total,,1234.40\n",
        "noted.csv": plain.replace("amount\n", "amount\n,,(EUR)\n") + "Source: the tills\n",
        "Hinted.CSV": "\ufeffsep=|\n" + plain.replace(",", " | "),
        "book.xlsx": workbook(
            Sheet1=[
                ["Sales"],
                ["Shop", "Sold on", "Amount"],
                ["Café", "2024-06-13", 1234.5],
                ["Bar", "2024-02-01", 0.2 - 0.3],
            ],
            Sheet2=[],
        ),
    }
    link = folder(tmp_path, files)
    for name in files:
        result = querying.run(link, f"SELECT * FROM {name.partition('.')[0]}")
        assert (result.columns, result.rows) == (["shop", "sold_on", "amount"], SALES), name
    assert {table.name for table in querying.introspect(link) if "totals" in table.gaps} == {"titled", "noted"}


def test_a_column_has_the_type_that_all_its_values_fit(tmp_path):
    text = "zip,n,late,price,at,big\n" + "01234,1,1,$1,2024-01-02 03:04,1\n" * 6000
    link = folder(tmp_path, {"sales.csv": text + f"12345,N/A,x,€1,2024-01-03,{10**30}.01\n"})
    last = querying.run(link, "SELECT * FROM sales WHERE n IS NULL").rows
    assert last == [("12345", None, "x", "€1", datetime.fromisoformat("2024-01-03"), Decimal(f"{10**30}.01"))]
    assert querying.introspect(link)[0].gaps.endswith("late, price.")


@pytest.mark.parametrize(
    ("text", "setting", "value"),
    [
        ("id,x\n1,01/02/2024\n", {"date_order": "day-first"}, date(2024, 2, 1)),
        ("id;x\n1;1.234\n", {"decimal_mark": "comma"}, 1234),
        ('id,x\n1,"1,234"\n', {"decimal_mark": "comma"}, Decimal("1.234")),
    ],
)
def test_what_could_be_read_in_two_ways_is_not_guessed(tmp_path, text, setting, value):
    with pytest.raises(Invalid, match=f"column x .* Set {next(iter(setting))}"):
        rows(folder(tmp_path, {"sales.csv": text}))
    assert rows(folder(tmp_path, {}, **setting)) == [(1, value)]


def test_a_bad_file_is_named_and_the_others_are_read(tmp_path):
    files = {"wide.csv": "a,b,c\n1,2,3\n1,2,3,4\n", "open.csv": 'a,b\n"1,2\n', "bare.csv": "1,2\n3,4\n", "none.csv": ""}
    files |= {"x.xlsx": "text", "y.parquet": "text", "twin.csv": "a\n1", "twin.tsv": "a\n2", "sales.csv": "a\n1"}
    os.mkfifo(tmp_path / "pipe.csv")
    link = folder(tmp_path, files)
    assert problems(link).keys() == {"wide", "open", "bare", "none", "x", "y", "twin", "pipe"}
    assert "Row 3" in problems(link)["wide"]
    assert rows(link) == [(1,)]


def test_parquet_subfolders_and_sheets_are_tables(tmp_path):
    link = folder(tmp_path, {"Last Year/plan.xlsx": workbook(North=[["a"], [1]], South=[["a"], [2]])})
    duckdb.connect().execute(f"COPY (SELECT 0.10::DECIMAL(9, 2) AS a) TO '{tmp_path}/it''s [1].parquet'")
    assert rows(link, "it_s_1") == [(Decimal("0.10"),)]
    assert rows(link, "last_year.plan_south") == [(2,)]


def test_nothing_outside_the_folder_can_be_read(tmp_path):
    folder(tmp_path, {"outside/pay.csv": "a\n1\n"})
    link = folder(tmp_path / "data", {"sales.csv": "a\n2\n", "notes.txt": "private"})
    (tmp_path / "data/linked.csv").symlink_to(tmp_path / "outside/pay.csv")
    (tmp_path / "data/more").symlink_to(tmp_path / "outside")
    assert problems(link) == {"linked": "linked.csv: It is a link to a file outside the folder."}
    for sql in [
        *[f"FROM read_text('{tmp_path}/{path}')" for path in ("outside/pay.csv", "data/linked.csv", "data/notes.txt")],
        *["FROM more.pay", f"FROM glob('{tmp_path}/*')", f"COPY sales TO '{tmp_path}/data/copy.csv'"],
        *["LOAD httpfs", "SET enable_external_access = true", f"ATTACH '{tmp_path}/new.duckdb'"],
    ]:
        with pytest.raises((Denied, Invalid)):
            querying.run(link, sql)


def test_a_changed_file_is_seen_by_the_next_query(tmp_path):
    link = folder(tmp_path, {"sales.csv": "a\n1\n"})
    assert rows(link) == [(1,)]
    folder(tmp_path, {"sales.csv": "a\n22\n", "new.csv": "a\n3\n"})
    assert rows(link) + rows(link, "new") == [(22,), (3,)]


def test_a_database_file_can_be_replaced_and_is_soon_free_for_its_writer():
    old, new = (warehouses.create("duckdb", f"CREATE TABLE sales AS SELECT {n}") for n in (1, 2))
    link, path = old.link(), old.config["path"]
    assert rows(link) == [(1,)]
    os.replace(new.config["path"], path)  # noqa: PTH105
    assert rows(link) == [(2,)]
    write = [sys.executable, "-c", f"import duckdb; duckdb.connect({path!r}).execute('DELETE FROM sales')"]
    eventually(lambda: subprocess.run(write, capture_output=True, check=False).returncode == 0)
    assert rows(link) == []


def test_the_demos_orders_add_up_to_their_lines():
    link = folder(ASSETS / "fixtures/demo/warehouse", {})
    ((ordered, lined),) = querying.run(
        link, "SELECT sum(total), (SELECT sum(amount) FROM order_lines) FROM orders"
    ).rows
    assert (type(ordered), ordered, problems(link)) == (Decimal, lined, {})


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (["10%", "-2.5 %"], [Decimal("0.1"), Decimal("-0.025")]),
        (["10%", "5"], ["10%", "5"]),
        (["Yes", "NO"], [True, False]),
        (["NO", "NO"], ["NO", "NO"]),
        (["Jan 2024", "september-2024"], [date(2024, 1, 1), date(2024, 9, 1)]),
        (["Jan\N{NO-BREAK SPACE}2024"], [date(2024, 1, 1)]),
        (["1\N{NARROW NO-BREAK SPACE}234"], [1234]),
        (["Marathon 2024"], ["Marathon 2024"]),
        (["250.5", "1.5e-05"], [Decimal("250.5"), Decimal("0.000015")]),
        (["1.25e-18"], [1.25e-18]),
    ],
    ids=str,
)
def test_a_column_is_read_as_its_writer_meant_it(tmp_path, written, read):
    link = folder(tmp_path, {"sales.csv": "id,x\n" + "".join(f"{n},{x}\n" for n, x in enumerate(written))})
    assert [x for _, x in rows(link)] == read


def test_numbers_with_exponents_leave_room_for_products(tmp_path):
    link = folder(tmp_path, {"sales.csv": "amount,rate\n250.5,1.2\n1e-05,2e-05\n"})
    assert querying.run(link, "SELECT sum(amount * rate) FROM sales").rows == [(Decimal("300.6000000002"),)]


def test_no_spelling_of_an_offset_is_lost(tmp_path):
    times = ["04:30:00 UTC", "04:30Z", "04:30 GMT", "03:30-01:00", "05:30:00.000 +0100", "06:30 UTC+02", "04:30:00Z"]
    link = folder(tmp_path, {"sales.csv": "id,moment\n" + "".join(f"1,2024-02-01 {time}\n" for time in times)})
    assert {moment.isoformat() for _, moment in rows(link)} == {"2024-02-01T04:30:00+00:00"}
