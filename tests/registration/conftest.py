import pytest

from tests.registration.app_host import app_host
from tests.registration.apps import open_site


@pytest.fixture
def site(make_site, database):
    return open_site(make_site, database)


@pytest.fixture(scope="module")
def shared_site(make_module_site):
    """For tests that need no database of their own."""
    roomy = "[registration]\nper_address = {count = 9999, seconds = 1}\n"
    return open_site(make_module_site, settings=roomy + "fetches_per_address = {count = 9999, seconds = 1}\n")


@pytest.fixture
def host(tmp_path):
    with app_host(tmp_path) as opened:
        yield opened
