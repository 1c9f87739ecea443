"""The object and account that are checked are those that the handler gets."""

import json

import pytest
from mcp_types import Completion

from authserver.guard import needs
from tests.guard.apis import McpApi, mcp_post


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
