import pytest

from tests.admin.steps import with_accounts


@pytest.fixture
def site(make_site, database):
    return with_accounts(make_site(database).seed())


@pytest.fixture
def sqlite_site(make_site):
    """For what does not depend on the database."""
    return with_accounts(make_site().seed())
