import os

import pytest

from tests.client.scripted import scripted_server


@pytest.fixture(autouse=True)
def credentials(tmp_path, monkeypatch):
    """Every test has a credentials file of its own, and none of the developer's settings."""
    for name in [name for name in os.environ if name.startswith("AUTHSERVER_")]:
        if not name.startswith("AUTHSERVER_TEST"):
            monkeypatch.delenv(name)
    path = tmp_path / "home/.config/authserver/credentials.json"
    monkeypatch.setenv("AUTHSERVER_CREDENTIALS", str(path))
    return path


@pytest.fixture
def script():
    with scripted_server() as server:
        yield server
