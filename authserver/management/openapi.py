"""The OpenAPI 3.1 description, made from the operations themselves."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import JsonSchemaMode
from typing_extensions import TypedDict

from authserver.management.operation import PREFIX, Operation


class Error(TypedDict):
    error: str
    error_description: str


def describe_api(operations: Sequence[Operation], issuer: str) -> dict[str, Any]:
    mode: JsonSchemaMode = "validation"
    kinds = [Error, *(it.hints["return"] for it in operations)]
    kinds += [it.input for it in operations if it.input and it.method != "GET"]
    references, definitions = TypeAdapter.json_schemas(
        [(kind, mode, TypeAdapter(kind)) for kind in kinds], ref_template="#/components/schemas/{model}"
    )

    def content(kind: Any) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": references[kind, mode]}}}

    paths: dict[str, dict[str, Any]] = {}
    for operation in operations:
        returned, given = operation.hints["return"], operation.input
        success: dict[str, Any] = (
            {"204": {"description": "Done."}}
            if returned is type(None)
            else {"200": {"description": "Done.", **content(returned)}}
        )
        failure = "It may be partly done." if operation.in_batches else "Nothing was changed."
        entry: dict[str, Any] = {
            "operationId": operation.handler.__name__,
            "summary": operation.handler.__doc__,
            "parameters": _parameters(operation),
            "responses": {**success, "default": {"description": failure, **content(Error)}},
        }
        if given and operation.method != "GET":
            entry["requestBody"] = {"required": True, **content(given)}
        paths.setdefault(operation.path, {})[operation.method.lower()] = entry
    return {
        "openapi": "3.1.0",
        "info": {"title": "authserver management API", "version": version("authserver")},
        "servers": [{"url": issuer + PREFIX}],
        "security": [{"management": []}],
        "paths": paths,
        "components": {
            "schemas": definitions["$defs"],
            "securitySchemes": {"management": {"type": "http", "scheme": "basic"}},
        },
    }


def _parameters(operation: Operation) -> list[dict[str, Any]]:
    parameters: list[dict[str, Any]] = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in operation.pattern.groupindex
    ]
    if operation.input and operation.method == "GET":
        fields = operation.input.model_json_schema()["properties"]
        parameters += [{"name": name, "in": "query", "schema": schema} for name, schema in fields.items()]
    return parameters
