import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from apps.connectors import health
from apps.core.concurrency import wait_for
from apps.core.errors import NotFound
from apps.gate import calling, limits
from apps.gate.attempts import Request
from tests.support.company import code
from tests.support.upstream import ScriptedUpstream


def test_a_caller_over_the_rate_is_refused_alone(shop, upstream, monkeypatch):
    monkeypatch.setattr(limits, "CALLS", limits.Allowance(burst=2, per_second=1e-9))
    answers = [shop.call("bot", "shop_lookup", order="A-1") for _ in range(3)]

    assert [answer.status_code for answer in answers] == [200, 200, 429]
    assert answers[-1].headers["Retry-After"] == "1"
    assert len(upstream.calls) == 2
    assert shop.call("analyst", "shop_lookup", order="A-1").status_code == 200


def test_a_flood_of_refusals_is_counted_and_not_recorded_one_by_one(shop, monkeypatch):
    allowance = limits.Allowance(burst=2, per_second=1e-9)
    monkeypatch.setattr(limits, "RECORDED_REFUSALS", allowance)

    codes = [code(shop.call("lead", "shop_lookup", order="A-1")) for _ in range(10)]

    assert codes == ["denied"] * 2 + ["rate_limited"] * 8
    shop.apply(grants=[{"name": "lead", "to": "user:lead", "connector": "shop", "allow": ["lookup"]}])
    assert shop.call("lead", "shop_lookup", order="A-1").status_code == 200
    allowance.per_second = 1e9
    shop.call("lead", "shop_refund", order="A-1")
    events = shop.events(type="call.denied")
    assert len(events) == 3
    assert '"refusals_not_recorded":8' in events[-1].payload


def test_a_stuck_upstream_refuses_more_calls_and_delays_no_other(shop, upstream, monkeypatch):
    monkeypatch.setattr(limits, "MOST_IN_FLIGHT", 2)
    arrived, release = threading.Semaphore(0), threading.Event()

    def stall(params):
        arrived.release()
        release.wait(30)
        return upstream.echo(params)

    upstream.on_call = stall
    shop.token("bot")
    with ScriptedUpstream() as healthy, ThreadPoolExecutor() as callers:
        shop.connect(healthy.url, "depot")
        stuck = [callers.submit(shop.call, "bot", "shop_lookup", order="A-1") for _ in range(2)]
        assert all(arrived.acquire(timeout=30) for _ in stuck)
        refused, elsewhere = (shop.call("bot", tool, order="A-1") for tool in ("shop_lookup", "depot_lookup"))
        release.set()

    assert "2 calls in flight" in refused.json()["detail"]
    assert [answer.status_code for answer in (refused, elsewhere, stuck[0].result())] == [429, 200, 200]
    assert shop.call("bot", "shop_lookup", order="A-1").status_code == 200


def test_a_dead_upstreams_callers_do_not_queue_to_report_it(shop, upstream, monkeypatch):
    reporting, release = threading.Event(), threading.Event()
    monkeypatch.setattr(health, "observe", lambda *_: reporting.set() or release.wait(30))
    shop.token("bot")
    upstream.stop()
    with ThreadPoolExecutor() as callers:
        first = callers.submit(shop.call, "bot", "shop_lookup", order="A-1")
        assert reporting.wait(30)
        assert code(shop.call("bot", "shop_lookup", order="A-1")) == "upstream_down"
        assert not first.done()
        release.set()


def test_a_surfaces_own_refusal_is_recorded_and_nothing_is_sent(shop, upstream):
    with pytest.raises(NotFound):
        wait_for(calling.acall(shop.actor("bot"), Request("shop_lookup", {"order": "A-1"}), NotFound("Not here.")))
    assert (len(shop.events(type="call.denied")), upstream.calls) == (1, [])
