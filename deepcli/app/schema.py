"""Any JSON Schema as the agent's output. `StructuredDict` alone takes only objects without recursion."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

from jsonschema import SchemaError
from jsonschema.validators import validator_for
from pydantic_ai import ModelRetry, RunContext, StructuredDict, ToolDefinition, ToolOutput
from pydantic_ai.capabilities import PrepareOutputTools
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from deepcli.errors import UsageError


def schema_options(schema: Any) -> dict[str, Any]:
    """Keywords for `create_deep_agent`. The model is shown `schema`, and sent back until its answer fits."""
    validator = _validator(schema)
    is_object = schema.get("type") == "object"
    definitions = {key: schema[key] for key in ("$defs", "definitions") if key in schema}
    shown = schema if is_object else {"type": "object", "properties": {"value": schema}, "required": ["value"]}

    def check(answer: Any) -> Any:
        value = answer if is_object else answer.get("value")
        for error in validator.iter_errors(value):
            raise ModelRetry(f"{error.json_path}: {error.message}")
        return value

    async def show(_: RunContext[Any], tools: list[ToolDefinition]) -> list[ToolDefinition]:
        return [replace(tool, parameters_json_schema=shown | definitions) for tool in tools]

    check.__annotations__["answer"] = StructuredDict({"type": "object"})
    output = ToolOutput(check, description="Give the final answer.", strict=False)
    return {"output_type": output, "capabilities": [PrepareOutputTools(show)]}


def _validator(schema: Any) -> Any:
    if not isinstance(schema, dict):
        raise UsageError('The JSON Schema must be an object, such as {"type": "string"}.')
    contents = cast("dict[str, Any]", schema)
    kind: Any = validator_for(contents)
    registry = Registry[Any]()  # an empty one: no $ref is ever fetched
    try:
        kind.check_schema(contents)
        resource = DRAFT202012.create_resource(contents)
        for reference in _references(resource):
            registry.resolver_with_root(resource).lookup(reference)
    except SchemaError as error:
        raise UsageError(f"The JSON Schema is not valid at {error.json_path}: {error.message}") from None
    except Unresolvable as error:
        raise UsageError(f"The JSON Schema refers to {error.ref}, which is not in it. Put it under $defs.") from None
    return kind(contents, registry=registry)


def _references(resource: Any) -> Iterator[str]:
    if not isinstance(resource.contents, bool):
        if "$ref" in resource.contents:
            yield resource.contents["$ref"]
        for part in resource.subresources():
            yield from _references(part)
