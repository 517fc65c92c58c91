import pytest

from apps.workflows.triggers.models import Trigger
from tests.support import workflows


@pytest.fixture
def flow(acme):
    """A workflow that gives back its inputs and its trigger."""
    nodes = workflows.line(workflows.output(inputs="{{ inputs }}", trigger="{{ trigger }}"))
    yield workflows.install(acme, nodes)
    acme.all(Trigger).update(enabled=False, next_at=None)  # the sweeps of later tests see every workspace


@pytest.fixture
def add_trigger(acme, flow):
    def add(name="it", **fields):
        acme.apply(triggers=[{"name": name, "workflow": "flow", "run_as": "analyst", **fields}])
        return acme.get(Trigger, name=name)

    return add
