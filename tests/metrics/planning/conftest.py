import pytest

from tests.support import warehouses


@pytest.fixture(params=warehouses.ENGINES)
def engine(request):
    return request.param
