"""The object and account that are checked are those that the handler gets."""

import json

import pytest
from mcp_types import Completion
from pydantic import BaseModel

from authserver.guard import needs
from tests.guard.apis import McpApi, mcp_post


class Item(BaseModel):
    key: str


@pytest.fixture(scope="module")
def running_api(options):
    api = McpApi(**options)

    @api.server.tool()
    @needs("kv:read", object="kv/{name}")
    def misspelt(key: str) -> str:
        return key

    @api.server.tool()
    @needs("kv:read", object=lambda arguments: "kv/" + arguments["key"])
    def computed(key: str) -> str:
        return key

    @api.server.tool()
    @needs("kv:read", object=lambda arguments: "kv/" + arguments["item"]["key"])
    def nested(item: Item) -> str:
        return item.key

    @api.server.resource("files://{name}")
    @needs("kv:read")
    def top_file(name: str) -> str:
        return name

    @api.server.resource("files://{+path}")
    @needs("secrets:read")
    def any_file(path: str) -> str:
        return path

    @api.server.resource("kv://{account}/{key}")
    @needs("kv:read", account="account")
    def value(account: str, key: str) -> str:
        return key

    @api.server.prompt()
    @needs("kv:read", account="account")
    def summary(account: str, key: str) -> str:
        return key

    @api.server.completion()
    async def complete(ref, argument, context):
        return Completion(values=[f"a key of {context.arguments['account']}"])

    with api.running():
        yield api


@pytest.fixture(scope="module")
def task(auth):
    details = json.dumps([{"type": "task", "objects": ["kv/preview"]}])
    return auth.exchange(auth.login("kv:read")["access_token"], authorization_details=details).json()


def refusal(api, token, tool, **arguments):
    return api.refusal(mcp_post(api.http, "tools/call", token, name=tool, arguments=arguments))


def test_an_argument_that_the_tool_does_not_take_cannot_name_its_object(api, task):
    assert refusal(api, task, "misspelt", key="live", name="preview")["unmet_limit"] == "object"


def test_a_tool_whose_object_is_a_function_is_listed_and_fails_closed_on_bad_arguments(api, task):
    listed = mcp_post(api.http, "tools/list", task).json()["result"]["tools"]
    assert "computed" in [tool["name"] for tool in listed]
    assert refusal(api, task, "computed", key="preview") is None
    for arguments in ({}, {"key": 1}, {"key": "live"}):
        assert refusal(api, task, "computed", **arguments)["unmet_limit"] == "object"


def test_a_completion_is_checked_against_the_account_that_it_completes_for(api, auth):
    def complete(account, **params):
        params |= {"argument": {"name": "key", "value": ""}, "context": {"arguments": {"account": account}}}
        ref = {"type": "ref/prompt", "name": "summary"}
        return mcp_post(api.http, "completion/complete", auth.login("kv:read"), ref=ref, **params).json()

    assert complete("acme", arguments={"account": "default"})["error"]["data"]["error"] == "not_found"
    assert complete("default")["result"]["completion"]["values"] == ["a key of default"]


def complete_template(api, token, uri, account="default"):
    params = {"argument": {"name": "key", "value": ""}, "context": {"arguments": {"account": account}}}
    ref = {"type": "ref/resource", "uri": uri}
    return mcp_post(api.http, "completion/complete", token, ref=ref, **params).json()


def test_a_template_is_listed_and_completed_by_its_own_rule_though_another_matches_its_text(api, auth):
    tokens = auth.login("kv:read")
    assert complete_template(api, tokens, "files://{+path}").get("missing_scopes") == ["secrets:read"]
    listed = mcp_post(api.http, "resources/templates/list", tokens).json()["result"]["resourceTemplates"]
    assert [entry["name"] for entry in listed if "_meta" in entry] == ["any_file"]


def test_a_templates_completion_is_checked_against_the_account_that_it_completes_for(api, auth):
    tokens = auth.login("kv:read")
    assert "error" in complete_template(api, tokens, "kv://default/a", "acme")
    assert "error" in complete_template(api, tokens, "kv://{account}/{key}", "acme")
    assert "result" in complete_template(api, tokens, "kv://{account}/{key}")


@pytest.mark.parametrize("spell", [dict, json.dumps])
def test_a_model_names_its_object_also_when_it_is_sent_as_json_in_a_string(api, task, spell):
    assert refusal(api, task, "nested", item=spell({"key": "preview"})) is None
    assert refusal(api, task, "nested", item=spell({"key": "live"}))["unmet_limit"] == "object"
