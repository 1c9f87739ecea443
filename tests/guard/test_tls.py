import pytest

from tests.guard.apis import ADAPTERS
from tests.support.site import API
from tests.support.tls import make_certificate


@pytest.fixture(scope="module")
def auth(make_module_site, tmp_path_factory):
    certificate = make_certificate(tmp_path_factory.mktemp("tls"))
    return make_module_site(mode="granian", tls=certificate, issuer="https://auth.example.com").seed()


@pytest.mark.parametrize("adapter", ["flask", "starlette"])
def test_a_server_at_a_private_address_is_believed_only_with_a_trusted_certificate(auth, adapter):
    tokens = auth.login("kv:read")
    options = {"issuer": auth.issuer, "server_url": auth.address, "resource": API, "timeout": 20}
    options |= {"client_id": "api", "client_secret": auth.secrets["api"]}
    for ca_file, status in ((str(auth.tls[0]), 200), ("", 503)):
        with ADAPTERS[adapter](**options, ca_file=ca_file).running() as api:
            assert api.call("read", tokens).status_code == status
