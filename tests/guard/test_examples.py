"""Each example, started as its first lines say, against the real server."""

import os
import subprocess
import sys
import tomllib
from contextlib import contextmanager

import httpx2
import pytest

from tests.guard.apis import bearer, mcp_post
from tests.support.loopback import ROOT, free_port, is_listening, node_path, stop_process, wait_until


@contextmanager
def example(name, options):
    port = free_port()
    program = node_path(".bin", "node") if name.endswith(".mjs") else sys.executable
    environment = {f"GUARD_{key.upper()}": str(value) for key, value in options.items()}
    environment |= {"PORT": str(port), "PYTHONPATH": str(ROOT)}
    command = [program, ROOT / "examples" / name]
    process = subprocess.Popen(command, env=os.environ | environment, start_new_session=True)
    try:
        wait_until(lambda: process.poll() is not None or is_listening(port), name)
        with httpx2.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=30) as http:
            yield http
    finally:
        stop_process(process)


@pytest.mark.parametrize("name", ["flask_api.py", "fastapi_api.py", "node_api.mjs"])
def test_an_example_api_enforces_a_partial_grant(name, make_site):
    auth = make_site(mode="thread").seed()
    reader, writer = auth.login("kv:write", preset="read"), auth.login("kv:write", preset="full")
    options = {"issuer": auth.issuer, "resource": auth.introspect(reader)["aud"]}
    path = "/accounts/default/kv/colour"
    with example(name, options | {"client_id": "api", "client_secret": auth.secrets["api"]}) as http:
        assert http.get("/health").status_code == 200
        metadata = http.get("/.well-known/oauth-protected-resource").json()
        assert metadata["authorization_servers"] == [auth.issuer]
        assert http.get(path).status_code == 401
        assert http.put(path, content="red", headers=bearer(writer)).json() == {"written_by": "alice"}
        refused = http.put(path, content="blue", headers=bearer(reader))
        assert refused.status_code == 403
        assert 'error="insufficient_scope", scope="kv:write"' in refused.headers["WWW-Authenticate"]
        assert http.get(path, headers=bearer(reader)).json() == {"value": "red"}
        assert http.get("/accounts/acme/kv/colour", headers=bearer(reader)).status_code == 404
        auth.revoke(reader["refresh_token"])
        assert http.get(path, headers=bearer(reader)).status_code == 401
        auth.stop()
        assert http.get(path, headers=bearer(writer)).status_code == 503


@pytest.mark.parametrize("name", ["flask_api.py", "fastapi_api.py", "node_api.mjs"])
def test_an_example_api_suggests_the_resource_of_the_sample_catalogue(name):
    uri = tomllib.loads((ROOT / "config/catalogue.toml").read_text())["resources"]["api"]["uri"]
    assert f"GUARD_RESOURCE={uri}\n" in (ROOT / "examples" / name).read_text()


def test_the_node_example_names_a_variable_that_is_not_set():
    command = [node_path(".bin", "node"), ROOT / "examples/node_api.mjs"]
    ended = subprocess.run(command, env={"GUARD_ISSUER": "http://127.0.0.1"}, capture_output=True, text=True)
    assert ended.returncode == 1
    assert "Error: Set GUARD_RESOURCE." in ended.stderr


def test_the_example_mcp_server_enforces_a_partial_grant(auth, options):
    reader, writer = auth.login("kv:write", preset="read"), auth.login("kv:write", preset="full")
    with example("mcp_server.py", options) as http:

        def call(name, tokens, **arguments):
            return mcp_post(http, "tools/call", tokens, name=name, arguments=arguments)

        assert call("write_key", writer, key="colour", value="red").status_code == 200
        assert call("write_key", reader, key="colour", value="blue").status_code == 403
        assert call("read_key", reader, key="colour").json()["result"]["content"][0]["text"] == "red"
