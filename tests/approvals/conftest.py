import pytest

from tests.approvals.steps import ASKING_CATALOGUE


@pytest.fixture
def site(make_site, database):
    """alice's role asks before `kv:write`, and root is an admin."""
    site = make_site(database, catalogue=ASKING_CATALOGUE).seed()
    site.set_role("alice", "careful")
    site.add_user("root", "admin")
    return site


@pytest.fixture
def tokens(site):
    return site.login("kv:write d1:write workers:write offline_access")
