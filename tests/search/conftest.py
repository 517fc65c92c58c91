import pytest

from cortex.home import free_port
from tests.support.embedder import Embedder
from tests.support.servers import serving


@pytest.fixture
def embedder(settings):
    stand_in = Embedder()
    with serving(stand_in, free_port()) as address:
        settings.CORTEX_EMBEDDING_URL, settings.CORTEX_EMBEDDING_MODEL = f"{address}/v1", "first"
        yield stand_in
