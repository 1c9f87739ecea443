import pytest

from tests.signin.people import Person, named_site


@pytest.fixture
def site(make_site, database):
    return named_site(make_site, database)


@pytest.fixture
def alice(site):
    """Signed in with her password."""
    person = Person(site)
    assert person.password().status_code == 303
    return person
