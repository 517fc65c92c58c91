import pytest

from apps.core.errors import Invalid
from apps.graph.extraction import drawing, entries
from apps.graph.extraction.models import Dictionary
from tests.support.company import code
from tests.support.extracted import assertions, facts, names, settle

NORTHWIND = {"name": "Northwind Traders", "type": "customer", "aliases": ["NWT"]}
BILLING = {"billing.md": "# Billing\nCustomers: NWT"}


def give(company, listed, name="known", readers=("everyone",), **fields):
    company.apply(dictionaries=[{"name": name, "readers": list(readers), "entries": listed, **fields}])
    company.sync("cortex.artifacts")
    settle(company)


def test_a_dictionary_renames_what_documents_say_until_it_is_deleted(acme):
    acme.add_files(BILLING)
    before = facts(acme, "intern")
    give(acme, [NORTHWIND])
    assert facts(acme, "intern") >= {
        "customer:Northwind Traders depends_on system:Billing",
        "customer:Northwind Traders alias NWT",
        "document:Billing mentions customer:Northwind Traders",
    }
    assert "customer:NWT" not in names(acme, "intern").values()
    assert "Northwind" not in acme.ledger_text()
    acme.rest("steward", "DELETE", f"dictionaries/{acme.get(Dictionary).pk}/").raise_for_status()
    assert "customer:Northwind Traders" not in names(acme, "intern").values()
    settle(acme)
    assert facts(acme, "intern") == before


def test_a_forbidden_dictionary_changes_nothing_for_a_documents_reader(acme):
    acme.add_files(BILLING)
    before = set(assertions(acme, "intern").values_list("pk", flat=True))
    give(acme, [NORTHWIND], readers=["group:finance"])
    assert "document:Billing mentions customer:Northwind Traders" in facts(acme, "analyst")
    assert set(assertions(acme, "intern").values_list("pk", flat=True)) == before
    assert acme.listed("admin", "dictionaries") == []
    assert acme.found("intern", "Northwind Traders") in ([], ["billing.md"])
    refused = acme.rest("admin", "POST", "dictionaries/", {"name": "mine", "readers": ["group:finance"]})
    assert code(refused) == "invalid"


def test_narrowing_its_readers_counts_before_anything_is_read_again(acme):
    acme.add_files(BILLING)
    give(acme, [NORTHWIND])
    acme.apply(dictionaries=[{"name": "known", "readers": ["group:finance"]}])
    assert not assertions(acme, "intern").filter(value__contains="Northwind").exists()


def test_a_person_and_a_customer_of_one_name_are_two_entities(acme):
    give(acme, [{"name": "Morgan Ellis", "type": kind} for kind in ("person", "customer")])
    acme.add_files({"a.md": "# Billing\nOwner: Morgan Ellis\n\nIt is the main one.\n\nUsed by: Morgan Ellis"})
    assert {fact for fact in facts(acme, "intern") if "Morgan" in fact} == {
        "system:Billing owned_by person:Morgan Ellis",
        "customer:Morgan Ellis depends_on system:Billing",
    }


@pytest.mark.parametrize(
    "content",
    [
        b'name,type,aliases\n"Zo\xc3\xab, Ltd",customer,Zoe; ZL\n',
        "Our customers\r\n\r\nCustomer;Alias 1;Alias 2;Region\r\nZoë, Ltd;Zoe;ZL;North\r\n;;;\r\n".encode("cp1252"),
        'NAME\tKind\tAlso known as\n Zoë, Ltd \tCustomers\t"Zoe, ZL"\n'.encode("utf-16"),
    ],
)
def test_a_file_gives_the_same_entries_however_it_was_saved(content):
    read = entries.checked(entries.from_file(content), "")
    assert read == [{"name": "Zoë, Ltd", "type": "customer", "aliases": ["Zoe", "ZL"]}]
    assert entries.checked(entries.from_file(entries.as_csv(read).encode()), "") == read


def test_a_file_is_imported_over_rest_and_a_bad_one_changes_nothing(acme):
    made = acme.rest("steward", "POST", "dictionaries/", {"name": "known", "readers": ["everyone"]}).json()

    def send(who, content):
        return acme.rest(who, "POST", f"dictionaries/{made['id']}/import/", content=content)

    assert send("steward", b"name,type,aliases\nNorthwind Traders,customer,NWT").json()["entries"] == [NORTHWIND]
    assert "Entry 1: 'planet' is not one of" in send("steward", b"name,type\nMars,planet").text
    assert code(send("auditor", b"name,type\nMars,team")) == "denied"
    with pytest.raises(Invalid, match="No column is headed `name`"):
        entries.from_file(b"a,b\nc,d")
    with pytest.raises(Invalid, match="left out: 3"):
        entries.from_file(b"name,aliases,id\nAcme,,C-1\nPage Industries,,")
    assert acme.get(Dictionary).entries == [NORTHWIND]


TABLE = {
    "name": "clients",
    "key": "id",
    "dimensions": ["company", "region"],
    "measures": [{"name": "n", "agg": "count"}],
}


def model(company, **table):
    metrics = [{"name": "client_count", "measure": "n", "owners": ["lead"]}]
    definition = {"tables": [TABLE | table], "metrics": metrics}
    company.apply(semantic_models=[{"name": "crm", "connector": "crm", "definition": definition}])


def draw(company):
    drawing.draw(company.get(Dictionary).pk)
    if company.get(Dictionary).source_id:
        company.sync("cortex.artifacts")
    settle(company)
    return company.get(Dictionary).notice


def customers(company, who):
    return sorted(name for name in names(company, who).values() if name.startswith("customer:"))


@pytest.fixture
def crm(acme):
    (acme.folder / "crm").mkdir()
    (acme.folder / "crm" / "clients.csv").write_text("id,company,region\n1,Northwind,North\n2,Contoso,South\n")
    acme.apply(
        users=[{"name": "analyst", "attributes": {"region": "North"}}],
        connectors=[{"name": "crm", "type": "duckdb", "config": {"path": "crm"}, "readers": ["group:finance"]}],
        query_policies=[{"name": "crm", "connector": "crm", "own_sql": ["group:finance"]}],
    )
    acme.sync("crm")
    model(acme)
    drawn = {"warehouse": "crm", "table": "clients", "name_column": "Company", "drawn_as": "analyst"}
    acme.apply(dictionaries=[{"name": "clients", "readers": ["everyone"], "type": "customer", **drawn}])
    return acme


def test_a_drawn_dictionary_is_for_the_tables_readers_and_obeys_row_constraints(crm):
    assert draw(crm) == ""
    assert customers(crm, "deputy") == ["customer:Contoso", "customer:Northwind"]
    assert customers(crm, "intern") == []

    model(crm, row_constraints=[{"groups": ["finance"], "field": "region", "attribute": "region"}])
    assert customers(crm, "deputy") == []
    assert draw(crm) == "Only analyst reads it, since the table has row constraints."
    assert (customers(crm, "analyst"), customers(crm, "deputy")) == (["customer:Northwind"], [])

    mask = {"name": "mask", "to": "user:analyst", "connector": "crm", "allow": ["*"], "sensitive_fields": ["company"]}
    crm.apply(grants=[mask])
    assert "masks company" in draw(crm)
    assert customers(crm, "analyst") == []


def test_a_held_drawing_waits_and_whoever_edits_it_draws_with_their_own_rights(crm):
    model(crm, column_sensitivity={"company": "confidential"})
    assert draw(crm) == "Its query waits for approval."
    held = crm.state({"call_id": str(crm.get(Dictionary).held_call)}, "analyst")
    approval = crm.listed("lead", "approvals")[0]
    crm.decide("lead", {"approval_id": approval["id"]}).raise_for_status()
    crm.work(held, "analyst")
    drawing.request(crm.get(Dictionary))
    assert "needed approval" in draw(crm)
    assert (len(customers(crm, "analyst")), customers(crm, "lead")) == (2, [])

    edited = crm.rest("admin", "PATCH", f"dictionaries/{crm.get(Dictionary).pk}/", {"name_column": "region"})
    assert edited.json()["drawn_as"] == "admin"
    assert "There is no model" in draw(crm)


def test_a_metrics_facts_are_for_those_who_may_see_it(crm):
    crm.sync("crm")
    theirs = {"metric:client_count owned_by person:lead", "metric:client_count computed_from system:main.clients"}
    assert theirs <= facts(crm, "deputy")
    assert facts(crm, "intern") == set()
    model(crm, sensitivity="confidential")
    crm.sync("crm")
    assert theirs <= facts(crm, "analyst")
    assert not any("client_count" in fact for fact in facts(crm, "deputy"))
