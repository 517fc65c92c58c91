import asyncio
import time
from urllib.parse import parse_qsl, urlsplit

import httpx2
import pytest

from apps.connectors import credentials
from apps.connectors.models import Connector, LinkedAccount
from apps.core.errors import Invalid
from tests.support.authorization import CLIENT_SECRET, AuthorizationServer
from tests.support.company import code
from tests.support.servers import at_once
from tests.support.upstream import Status


@pytest.fixture
def server(acme, upstream):
    """The upstream takes only this server's tokens, and says whose it was given."""

    def subject():
        if found := server.subject_of(upstream.headers_seen[-1]):
            return found
        raise Status(401, {})

    upstream.on_list = lambda params: subject() and {"tools": upstream.tools}
    upstream.on_call = lambda params: {"content": [{"type": "text", "text": f"orders of {subject()}"}]}
    acme.rest("admin", "POST", "secrets/", {"name": "client", "value": CLIENT_SECRET}).raise_for_status()
    with AuthorizationServer() as server:
        yield server


@pytest.fixture
def service(acme, upstream, server):
    acme.connect(upstream.url, auth_mode="oauth_service", secret="client", **server.settings)
    return acme


@pytest.fixture
def personal(acme, upstream, server):
    settings = server.settings | {"authorization_url": f"{server.url}/authorize?tenant=7"}
    acme.connect(upstream.url, auth_mode="oauth_user", secret="client", owner="lead", **settings)
    link(acme, server, "lead")
    acme.sync("shop")
    return acme


def sign_in(company, server, browser, name):
    """Returns the address that the authorization server sends the person back to."""
    server.signed_in = f"{name}@shop"
    away = browser.post(f"/accounts/{company.get(Connector).pk}/link/")["Location"]
    return urlsplit(httpx2.get(away, trust_env=False).headers["Location"])


def link(company, server, name):
    browser = company.browser(name)
    back = sign_in(company, server, browser, name)
    return browser.get(f"{back.path}?{back.query}", follow=True)


def lookup(company, who="analyst"):
    return company.call(who, "shop_lookup", order="A-1")


def change(company, **fields):
    return company.rest("steward", "PATCH", f"connectors/{company.get(Connector).pk}/", fields)


def test_a_services_token_is_kept_and_is_renewed_when_refused(service, server, upstream):
    assert "orders of cortex" in lookup(service).text
    asked = len(server.requests)
    lookup(service)
    assert len(server.requests) == asked
    assert server.requests[-1] == {
        "grant_type": "client_credentials",
        "scope": "orders refunds",
        "resource": upstream.url,
    }
    assert service.events(type="call.succeeded")[-1].acted_as == "client:cortex"

    server.access_tokens.clear()
    assert code(lookup(service)) == "upstream_auth"
    assert lookup(service).status_code == 200
    assert CLIENT_SECRET not in str([dict(headers) for headers in upstream.headers_seen])


def test_a_services_token_is_renewed_before_it_expires(service, server):
    server.lifetime = 0.02
    lookup(service)
    asked = len(server.requests)
    time.sleep(0.02)
    assert lookup(service).status_code == 200
    assert len(server.requests) > asked


def test_a_wrong_client_secret_fails_the_credentials_check(acme, upstream, server):
    acme.connect(upstream.url, auth_mode="oauth_service", secret="unset", **server.settings)
    tested = acme.call("steward", "connector_test", connector="shop").json()
    assert "invalid_client" in tested["problem"]
    assert {"check": "credentials", "passed": False, "detail": "Missing or refused."} in tested["checks"]


def test_a_client_secret_does_not_follow_a_new_endpoint_or_mode(service, server):
    for moved in ({"auth_mode": "api_key"}, {"auth_mode": "oauth_service", "token_url": f"{server.url}/other"}):
        assert change(service, **moved).json()["secret"] is None
        assert "tied to another address" in change(service, secret="client").text


def test_staff_cannot_point_a_token_url_at_a_private_address(service, server):
    asked = len(server.requests)
    change(service, token_url=f"{server.url}/other").raise_for_status()
    assert "private" in lookup(service).text
    assert len(server.requests) == asked


@pytest.mark.parametrize("url", ["http://login.example/token", "javascript:alert(1)", "https://a:b@login.example/"])
def test_an_endpoint_is_a_plain_https_url(service, url):
    assert code(change(service, token_url=url)) == "invalid"


def test_each_person_calls_as_themselves_and_unlinking_counts_at_once(personal, server):
    assert "/accounts/" in lookup(personal).json()["detail"]
    assert "not a person" in lookup(personal, "bot").json()["detail"]

    assert "is linked" in link(personal, server, "analyst").text
    assert "orders of analyst@shop" in lookup(personal, "analyst+helper").text
    assert {event.acted_as for event in personal.events(type__in=["call.started", "call.succeeded"])} == {
        "account:analyst"
    }
    stored = personal.ledger_text() + str([bytes(account.ciphertext) for account in personal.all(LinkedAccount)])
    assert not any(token in stored for token in [*server.access_tokens, *server.refresh_tokens])

    personal.browser("analyst").post(f"/accounts/{personal.get(Connector).pk}/unlink/")
    assert code(lookup(personal, "analyst+helper")) == "denied"


def test_what_a_persons_account_fetched_is_theirs_alone(personal, server):
    link(personal, server, "analyst")
    lookup(personal)
    [own], [overseen] = (personal.listed(who, "events", type="call.succeeded") for who in ("analyst", "steward"))
    assert "analyst@shop" in str(own["payload"])
    assert overseen["payload"]["result"] == "[withheld]"
    assert "each person's alone" in change(personal, auth_mode="oauth_service").text


def test_an_answer_links_nothing_unless_it_is_to_this_browsers_request(personal, server):
    mine, theirs = personal.browser("analyst"), personal.browser("deputy")
    other = sign_in(personal, server, theirs, "deputy")
    sign_in(personal, server, mine, "analyst")
    assert "nothing was linked" in mine.get(f"{other.path}?{other.query}", follow=True).text

    state = dict(parse_qsl(sign_in(personal, server, mine, "analyst").query))["state"]
    swapped = {"state": state, "code": dict(parse_qsl(other.query))["code"]}
    assert "invalid_grant" in mine.get(other.path, swapped, follow=True).text
    assert [account.person.name for account in personal.all(LinkedAccount)] == ["lead"]


def test_only_readers_link_and_only_the_person_or_a_manager_unlinks(personal):
    assert personal.browser("intern").post(f"/accounts/{personal.get(Connector).pk}/link/").status_code == 404
    [account] = personal.listed("lead", "linked-accounts")
    answers = [
        personal.rest(who, "DELETE", f"linked-accounts/{account['id']}/") for who in ("analyst", "auditor", "steward")
    ]
    assert [answer.status_code for answer in answers] == [404, 403, 204]


def test_processes_that_renew_at_once_spend_the_refresh_token_once(personal, server):
    server.lifetime = 0.001
    link(personal, server, "analyst")
    server.lifetime, server.delay = 3600, 0.3
    shop, analyst = personal.get(Connector).link, personal.actor("analyst")

    had = at_once(*[lambda: asyncio.run(credentials.credential_for(shop, analyst))] * 4)  # loops share nothing

    assert len({credential.value for credential in had}) == 1
    assert [request["grant_type"] for request in server.requests].count("refresh_token") == 1


def test_access_withdrawn_upstream_unlinks_the_person_and_leaves_the_connector_healthy(personal, server):
    link(personal, server, "analyst")
    server.access_tokens.clear()
    assert code(lookup(personal)) == "denied"
    assert lookup(personal).status_code == 200

    server.access_tokens.clear()
    server.refresh_tokens.clear()
    assert all("/accounts/" in lookup(personal).json()["detail"] for _ in range(3))
    assert personal.listed("analyst", "linked-accounts") == []
    assert personal.get(Connector).health == "healthy"


@pytest.mark.parametrize("field", ["token_url", "authorization_url", "config"])
def test_a_new_address_unlinks_everyone(personal, server, field):
    moved = f"{server.url}/moved"
    personal.apply(connectors=[{"name": "shop", field: {"url": moved} if field == "config" else moved}])
    assert not personal.all(LinkedAccount).exists()
    assert personal.get(Connector).secret is None
    assert len(personal.events(type="linked_account.unlinked")) == 1


def test_oauth_names_the_settings_that_it_lacks(acme, upstream):
    with pytest.raises(Invalid, match=r"client_id.*token_url.*authorization_url.*owner"):
        acme.connect(upstream.url, auth_mode="oauth_user")


def test_oauth_is_set_up_in_admin(acme):
    address = "https://mail.invalid"  # switched off, so never reached
    form = {"name": "mail", "config.url": address, "auth_mode": "oauth_user", "sensitivity": 1, "sync_every": "1h"}
    form |= {"owner": acme.actor("lead").principal.id, "_seen": f"{acme.workspace.pk}:1", "_save": "Save"}
    browser, add = acme.browser("steward"), "/admin/connectors/connector/add/?type=mcp"
    assert set(browser.post(add, form).context["adminform"].form.errors) == {
        "client_id",
        "token_url",
        "authorization_url",
    }

    form |= {"client_id": "c", "token_url": f"{address}/t", "authorization_url": f"{address}/a", "scopes": "a, b"}
    page = browser.post(add, form, follow=True)
    assert acme.get(Connector).scopes == ["a", "b"]
    assert f"/accounts/{acme.get(Connector).pk}/callback/" in page.text
