"""Roles, addresses and passwords."""

import sys
import uuid
from functools import cache

import pydantic
import pytest

from apps.adapters.warehouses import KINDS, querying
from apps.connectors.models import Connector
from apps.core.errors import Denied, UpstreamAuth, UpstreamDown
from apps.core.models import Secret
from cortex.home import free_port
from tests.support import warehouses
from tests.support.company import code

SERVERS = ["postgres", "mysql"]


@cache
def shop(engine):
    return warehouses.create(engine, "CREATE TABLE orders (id int, note text)")


def link_as_new_role(engine, *grants):
    name, warehouse = f"r{uuid.uuid4().hex[:8]}", shop(engine)
    password = "PASSWORD" if engine == "postgres" else "IDENTIFIED BY"
    statements = [f"CREATE USER {name} {password} '{warehouses.PASSWORD}'", f"GRANT SELECT ON orders TO {name}"]
    warehouse.execute(*statements, *(grant.replace("ROLE_", name) for grant in grants))
    return name, warehouse.link(url=warehouse.config["url"].replace("reader@", f"{name}@"))


@pytest.mark.parametrize(
    ("engine", "grants"),
    [
        ("postgres", "ALTER ROLE ROLE_ SUPERUSER"),
        ("postgres", "ALTER ROLE ROLE_ CREATEROLE"),
        ("postgres", "GRANT UPDATE (note) ON orders TO ROLE_"),
        ("postgres", "GRANT TRUNCATE ON orders TO ROLE_"),
        ("postgres", "GRANT pg_write_all_data TO ROLE_"),
        ("postgres", "CREATE SCHEMA ROLE_ AUTHORIZATION ROLE_"),
        ("postgres", "CREATE ROLE wROLE_;GRANT DELETE ON orders TO wROLE_;GRANT wROLE_ TO ROLE_ WITH INHERIT FALSE"),
        ("mysql", "GRANT ALL ON *.* TO ROLE_"),
        ("mysql", "GRANT SELECT (id), UPDATE (note) ON orders TO ROLE_"),
        ("mysql", "GRANT FILE ON *.* TO ROLE_"),
        ("mysql", "CREATE ROLE wROLE_;GRANT DELETE ON orders TO wROLE_;GRANT wROLE_ TO ROLE_"),
    ],
)
def test_a_role_that_can_write_is_refused(engine, grants):
    _, link = link_as_new_role(engine, *grants.split(";"))
    for attempt in (querying.introspect, lambda link: querying.run(link, "SELECT 1")):
        with pytest.raises(Denied, match="GRANT SELECT ON"):
            attempt(link)


@pytest.mark.parametrize("engine", SERVERS)
def test_the_sql_in_a_refusal_makes_a_role_that_passes(engine):
    warehouse = shop(engine)
    name, link = link_as_new_role(engine, "GRANT INSERT ON orders TO ROLE_")
    with pytest.raises(Denied) as refusal:
        querying.introspect(link)
    warehouse.execute(*refusal.value.detail.splitlines()[1:])
    proper = warehouse.link("choose one", url=link.config.url.replace(name, "cortex_reader"))
    assert [table.name for table in querying.introspect(proper)] == ["orders"]


def test_what_an_older_postgres_lets_everyone_do_is_no_reason_to_refuse():
    warehouse = warehouses.create("postgres", "GRANT CREATE ON SCHEMA public TO PUBLIC")
    assert querying.run(warehouse.link(), "SELECT 1").rows == [(1,)]


@pytest.mark.parametrize("engine", SERVERS)
def test_a_right_given_later_is_found_on_an_open_connection(engine, monkeypatch):
    monkeypatch.setattr(querying, "ROLE_CHECK_SECONDS", 0)
    name, link = link_as_new_role(engine)
    querying.run(link, "SELECT 1")
    shop(engine).execute(f"GRANT INSERT ON orders TO {name}")
    with pytest.raises(Denied):
        querying.run(link, "SELECT 1")


@pytest.mark.parametrize("engine", SERVERS)
def test_failures_to_connect_are_told_apart(engine):
    warehouse, url = shop(engine), shop(engine).config["url"]
    with pytest.raises(UpstreamAuth) as refusal:
        querying.run(warehouse.link("not-the-password"), "SELECT 1")
    assert "not-the-password" not in refusal.value.detail
    closed = url.replace(str(warehouses.port(engine)), str(free_port()))
    for unreachable in (closed, f"{url}?sslmode=verify-full"):
        with pytest.raises(UpstreamDown):
            querying.run(warehouse.link(url=unreachable), "SELECT 1")


def test_the_servers_own_password_is_not_lent(monkeypatch, tmp_path):
    (tmp_path / "pgpass").write_text(f"*:*:*:*:{warehouses.PASSWORD}\n")
    (tmp_path / "pgpass").chmod(0o600)
    monkeypatch.setenv("PGPASSWORD", warehouses.PASSWORD)
    monkeypatch.setenv("PGPASSFILE", str(tmp_path / "pgpass"))
    with pytest.raises(UpstreamAuth):
        querying.run(shop("postgres").link(""), "SELECT 1")


@pytest.mark.parametrize("engine", SERVERS)
def test_a_name_that_leads_to_a_private_address_is_only_for_the_operator(engine):
    url = shop(engine).config["url"].replace("127.0.0.1", "localhost")
    assert querying.run(shop(engine).link(url=url), "SELECT 1").rows == [(1,)]
    with pytest.raises(Denied, match="private"):
        querying.run(shop(engine).link(url=url, trusted=False), "SELECT 1")


@pytest.mark.parametrize("engine", SERVERS)
def test_the_operator_may_use_a_socket(engine):
    warehouse = shop(engine)
    url = warehouse.config["url"].replace("127.0.0.1", "") + f"?host={warehouses.socket_path(engine)}"
    assert querying.run(warehouse.link(url=url), "SELECT 1").rows == [(1,)]
    with pytest.raises(Denied, match="socket"):
        querying.run(warehouse.link(url=url, trusted=False), "SELECT 1")


@pytest.mark.parametrize(
    "rest",
    [
        *[f"u@db.test/d?{option}=x" for option in ("host", "hostaddr", "passfile", "sslkey", "service", "sslmode")],
        *["u@db.test/d?host=/tmp", "u@db.test,other.test/d", "u@db.test", "db.test/d", "u:se/cret@db.test/d"],
        *["u:12/cret@db.test/d", "u:${secret:name}@db.test/d"],
    ],
)
def test_a_url_reaches_nothing_but_its_own_host(rest):
    with pytest.raises(pydantic.ValidationError) as refusal:
        KINDS["postgres"].config(url=f"postgresql://{rest}")
    assert "/cret" not in refusal.value.errors()[0]["msg"]


def test_staff_cannot_choose_what_is_local_or_write_a_password_out(acme, tmp_path):
    def add(kind, **config):
        return acme.rest("admin", "POST", "connectors/", {"name": "sales", "type": kind, "config": config})

    assert code(add("postgres", url=shop("postgres").config["url"])) == "denied"
    assert code(add("postgres", url="postgresql://u@db.test/d", ca_file=str(tmp_path))) == "denied"
    assert code(add("duckdb", path=str(tmp_path))) == "denied"
    assert code(add("postgres", url="postgresql://u:written-out@db.test/d")) == "invalid"
    oauth = {"auth_mode": "oauth_service", "client_id": "a", "token_url": "https://db.test/token"}
    connector = {"name": "sales", "type": "postgres", "config": {"url": "postgresql://u@db.test/d"}, **oauth}
    assert "not OAuth" in acme.rest("admin", "POST", "connectors/", connector).json()["detail"]
    assert "written-out" not in acme.ledger_text()


def test_a_password_in_the_operators_url_becomes_a_secret(acme):
    warehouse = shop("postgres")
    connector = warehouse.connect(acme)
    assert connector.config["url"] == warehouse.config["url"]
    assert (connector.secret.name, connector.secret.reveal()) == ("warehouse-password", warehouses.PASSWORD)
    assert warehouse.connect(acme).version == connector.version
    moved = warehouse.connect(acme, config={"url": warehouse.config["url"].replace("127.0.0.1", "localhost")})
    assert moved.health == Connector.Health.HEALTHY
    assert acme.get(Secret).address == moved.config["url"]
    assert "r3ad" not in acme.ledger_text()


def test_a_writing_role_fails_the_test_and_the_sync(acme):
    url = shop("postgres").config["url"].replace("reader@", "owner@")
    acme.apply(connectors=[{"name": "sales", "type": "postgres", "config": {"url": url}}])
    assert "is a superuser" in acme.call("admin", "connector_test", connector="sales").json()["problem"]
    assert "CREATE ROLE cortex_reader" in acme.sync("sales").error


@pytest.mark.parametrize("kind", ["sqlserver", "snowflake", "bigquery"])
def test_a_missing_driver_names_its_extra(acme, kind, monkeypatch):
    monkeypatch.setitem(sys.modules, f"apps.adapters.warehouses.engines.{kind}", None)
    url = f"{kind}://{'' if kind == 'bigquery' else 'reader@'}localhost/sales"
    acme.apply(connectors=[{"name": "sales", "type": kind, "config": {"url": url}}])
    assert f"cortex-governance[{kind}]" in acme.sync("sales").error
