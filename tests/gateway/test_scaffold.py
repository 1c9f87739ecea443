import json

import pytest
import yaml
from click.testing import CliRunner

from authserver.cli.main import main
from authserver.gateway.config import load_config
from authserver.permissions.catalogue_file import CatalogueFile
from authserver.tomlfile import read_toml, validate
from tests.support.loopback import free_port
from tests.support.loops import off_the_main_thread

ROLES = '[roles.developer]\nallow = ["*"]'
OPENAPI = {
    "openapi": "3.1.0",
    "info": {"title": 'Pet "Store"\n\x1b[31m🐈'},
    "servers": [{"url": "https://{region}.example.com/v1", "variables": {"region": {"default": "eu"}}}],
    "paths": {
        "/pets": {"get": {"tags": ["Pets"]}, "post": {"tags": ["Pets"]}, "parameters": []},
        "/pets/{pet-id}/photo": {"delete": {"tags": ["Pets"]}, "trace": {}},
        "/pets/{other}/photo": {"delete": {"tags": ["Photos"]}},
        "/v2/compare/{base}...{head}": {"$ref": "#/components/pathItems/compare"},
        "/far": {"$ref": "other.yaml#/far"},
        "/a;b": {"get": {}},
    },
    "components": {"pathItems": {"compare": {"get": {}}}},
}


@pytest.fixture
def scaffold(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "catalogue.toml").write_text(ROLES)

    def run(content, *options, source="source"):
        (tmp_path / "source").write_bytes(content if isinstance(content, bytes) else content.encode())
        return CliRunner().invoke(main, ["gateway", "scaffold", source, *options], catch_exceptions=False)

    return run


SAVE = ("--name", "x", "--out", "gateway.toml", "--catalogue", "catalogue.toml")


def saved(directory):
    config = load_config(directory / "gateway.toml", {"GATEWAY_SECRET": "s", "KEY": "k"})
    return config.upstreams["x"], validate(
        CatalogueFile, read_toml(directory / "catalogue.toml"), "catalogue"
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump])
def test_an_openapi_file_becomes_rules_and_entries_that_load(scaffold, tmp_path, dump, encoding):
    result = scaffold(dump(OPENAPI, sort_keys=False).replace("\n", "\r\n").encode(encoding), *SAVE)
    upstream, catalogue = saved(tmp_path)
    assert {rule.name: (*rule.scopes, rule.object) for rule in upstream.rules} == {
        "GET /pets": ("x:pets:read", None),
        "POST /pets": ("x:pets:write", None),
        "DELETE /pets/{pet_id}/photo": ("x:pets:write", "x:photos:write", "pets/{pet_id}"),
        "GET /v2/compare/{base_head}": ("x:compare:read", "v2/compare/{base_head}"),
    }
    assert upstream.url == "https://eu.example.com/v1"
    write = catalogue.scopes["x:pets:write"]
    assert (write.access, write.implies, write.category) == ("write", ("x:pets:read",), 'Pet "Store" [31m🐈')
    assert result.stderr.count("No rule for") == 2 and "needs both scopes" in result.stderr


UNTIDY = """
openapi: 3.0.3
x-tagged: &tagged {tags: [Übersicht]}
x-other: &other {summary: s}
paths:
  /summary: {GET: {<<: [*other, *tagged]}}
  /{bucket}: {get: {tags: [objects]}}
  /{bucket}?acl: {get: {tags: [acl]}}
  /a/{id}/b/{id}: {get: {}}
  /far: {$ref: "#/paths/~1near", put: {}}
  /near: {$ref: "#/paths/~1summary"}
  /loop: {$ref: "#/paths/~1loop"}
"""


def test_no_operation_of_an_untidy_document_is_lost_or_passes_under_anothers_scope(scaffold, tmp_path):
    result = scaffold(UNTIDY, *SAVE)
    assert {rule.name: rule.scopes for rule in saved(tmp_path)[0].rules} == {
        **dict.fromkeys(["GET /summary", "GET /near", "GET /far"], ("x:ubersicht:read",)),
        "GET /{bucket}": ("x:objects:read", "x:acl:read"),
        "GET /a/{id}/b/{id_2}": ("x:a:read",),
        "PUT /far": ("x:far:write",),
    }
    assert "No rule for /loop" in result.stderr


@pytest.mark.parametrize(
    ("server", "url"),
    [
        ({"servers": [{"url": "/api/v3"}]}, "http://127.0.0.1:9000/api/v3"),
        ({"basePath": "/v2"}, "http://127.0.0.1:9000/v2"),
        ({"host": "localhost:8080", "basePath": "/v2", "schemes": ["HTTP"]}, "http://localhost:8080/v2"),
        ({"host": "example.com", "schemes": ["http", "https"]}, "https://example.com"),
    ],
)
def test_the_upstreams_url_keeps_the_documents_scheme_and_base_path(scaffold, tmp_path, server, url):
    scaffold(json.dumps({"swagger": "2.0", "paths": {"/a": {"get": {}}}, **server}), *SAVE)
    assert saved(tmp_path)[0].url == url


def test_only_a_true_read_only_hint_makes_a_tool_a_read(scaffold, tmp_path):
    hints = {
        "a": {"readOnlyHint": True},
        "b": {"readOnlyHint": "false"},
        "c": None,
        "*": {"readOnlyHint": True},
    }
    tools = [{"name": name, "annotations": hint} for name, hint in hints.items()]
    scaffold(json.dumps({"result": {"tools": tools}}), *SAVE, "--header", "Authorization: Bearer ${KEY}")
    upstream, catalogue = saved(tmp_path)
    assert {rule.tool: catalogue.scopes[rule.scopes[0]].access for rule in upstream.rules} == {
        "a": "read",
        "b": "write",
        "c": "write",
    }
    assert (upstream.mount, upstream.headers["Authorization"].get_secret_value()) == ("/mcp", "Bearer k")


def test_a_document_cannot_make_the_gateway_read_its_environment(scaffold):
    document = {
        "openapi": "3",
        "servers": [{"url": "https://example.com/${HOME}"}],
        "paths": {"/${HOME}": {"get": {}}},
    }
    result = scaffold(json.dumps(document))
    assert result.exit_code == 0 and result.stdout.count("${") == result.stdout.count("${GATEWAY_SECRET}")


def test_a_second_run_overwrites_nothing(scaffold, tmp_path):
    scaffold(json.dumps(OPENAPI), *SAVE)
    before = {path: path.read_text() for path in tmp_path.glob("*.toml")}
    assert "has such entries already" in scaffold(json.dumps(OPENAPI), *SAVE, "--out", "new.toml").stderr
    assert "exists already" in scaffold(json.dumps(OPENAPI), *SAVE, "--name", "y").stderr
    assert "two files" in scaffold(json.dumps(OPENAPI), "--out", "a.toml", "--catalogue", "./a.toml").stderr
    assert {path: path.read_text() for path in tmp_path.glob("*.toml")} == before


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "neither an OpenAPI"),
        ("a: [", "neither JSON nor YAML"),
        (b"\xff\x00\xfe", "neither JSON nor YAML"),
        ("[" * 100_000, "nested too deeply"),
        ("a:\n" + "- " * 100_000, "nested too deeply"),
        ('{"openapi": 3, "paths": [1], "info": 2, "servers": {}}', "no operation or tool"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_source_gets_a_message(scaffold, content, message):
    result = scaffold(content)
    assert result.exit_code == 1 and message in result.stderr


def test_a_server_that_is_not_there_gets_a_message(scaffold):
    result = off_the_main_thread(lambda: scaffold("", source=f"http://127.0.0.1:{free_port()}/mcp"))
    assert "gave no tool list: All connection attempts failed" in result.stderr


def test_a_mistyped_url_gets_a_message(scaffold):
    result = scaffold("", "--header", "X-Key: a", source="http://[::1:3001/mcp")
    assert result.exit_code == 1 and "not a valid URL" in result.stderr
