"""Fills the instance in `CORTEX_HOME` with 10,000 grants, 2,000 tools and a million events.

The rows are written in bulk, and the events are copies of a real one under new ids, so this ledger does not verify.
"""

import time

from cortex.cli import frame

CONNECTORS, TOOLS_EACH, GRANTS, PEOPLE, EVENTS = 20, 100, 10_000, 1000, 1_000_000

_COPY_EVENTS = """
    INSERT INTO ledger_event
    SELECT copy.* FROM (SELECT e AS original FROM ledger_event e WHERE type = 'call.started' LIMIT 1) one,
        generate_series(%s, 1, -1) age,
        LATERAL jsonb_populate_record(original, jsonb_build_object(
            'id', uuidv7(age * interval '-2 s'), 'at', now() + age * interval '-2 s',
            'call_id', gen_random_uuid(), 'trace_id', md5(age::text))) copy
"""


def fill() -> None:
    from apps.connectors import catalog
    from apps.connectors.models import Connector
    from apps.core import sql
    from apps.grants.models import Grant
    from apps.identity.models import Principal
    from apps.ledger.models import Unsealed

    first = Connector.objects.get()
    workspace, caller = first.workspace, Principal.objects.get()
    idle = [
        Connector(workspace=workspace, name=f"c{n}", type=first.type, config=first.config) for n in range(CONNECTORS)
    ]
    connectors = [first, *Connector.objects.bulk_create(idle)]
    for connector in idle:
        catalog.reconcile(connector, [{**first.tools.get().definition, "name": f"tool{n}"} for n in range(TOOLS_EACH)])
    people = Principal.objects.bulk_create(
        Principal(workspace=workspace, name=f"p{n}", kind=Principal.Kind.SERVICE) for n in range(PEOPLE)
    )
    # One in five reaches the caller, spread over every connector, and half of those are patterns.
    reaching = ["everyone", caller.key, caller.groups.get().key]
    Grant.objects.bulk_create(
        Grant(
            workspace=workspace,
            name=f"g{n}",
            to=people[n % PEOPLE].key if n % 5 else reaching[n // 1000 % 3],
            connector=connectors[n % len(connectors)],
            allow=[f"tool{n % TOOLS_EACH}" + "*" * (n % 2)],
            deny=[f"drop{n}_*"] * (n % 4 == 0),
        )
        for n in range(GRANTS)
    )
    sql.query(_COPY_EVENTS, [EVENTS])
    while Unsealed.objects.exists():
        time.sleep(1)
    sql.query("VACUUM ANALYZE ledger_event, ledger_unsealed, ledger_position")


if __name__ == "__main__":
    with frame.instance():
        fill()
