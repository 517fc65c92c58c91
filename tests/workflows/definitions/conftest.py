import pytest

from tests.support.company import Company
from tests.support.upstream import ScriptedUpstream


@pytest.fixture(scope="package")
def works(web, tmp_path_factory):
    """Shared by tests that change nothing, or only workflows of their own."""
    company = Company(web, tmp_path_factory.mktemp("works"), approval_policies=[{"name": "refunds"}])
    with ScriptedUpstream() as upstream:
        company.connect(upstream.url)
        yield company
    company.close()
