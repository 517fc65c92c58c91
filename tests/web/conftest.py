import pytest

from apps.ledger import sealing
from cortex.demo import company as demo_company
from cortex.demo import desk, stage
from cortex.home import free_port
from tests.support.company import Company
from tests.support.servers import serving
from tests.web import samples


@pytest.fixture(scope="session")
def demo(web, tmp_path_factory):
    """The demo as `cortex up --demo` makes it, with a token and a secret so that every model has a row."""
    folder = tmp_path_factory.mktemp("demo")
    company = Company(web, folder, groups=[], users=[], service_accounts=[])
    with serving(desk.application(folder / "refunds.jsonl"), free_port()) as address:
        stage.play_scenes(demo_company.found(company.name, f"{address}/mcp"))
        company.rest("demo-admin", "POST", "secrets/", {"name": "spare", "value": "unused"}).raise_for_status()
        for furnish in samples.declared("furnish"):
            furnish(company)
        sealing.seal_workspace(company.workspace.pk)
        yield company
    company.close()
