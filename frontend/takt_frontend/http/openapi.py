"""The OpenAPI document, made from the routes and their types."""

import inspect
import re
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import msgspec

from takt_frontend.http.problems import Problem
from takt_frontend.http.routes import Call, Route


def route(routes: Sequence[Route]) -> Route:
    document = _document(routes)

    async def describe(call: Call) -> object:
        return document

    return Route("GET", "/openapi.json", describe, dict, access="open")


def _document(routes: Sequence[Route]) -> dict[str, Any]:
    shapes = list({Problem: None} | {shape: None for each in routes for shape in (each.body, each.reply)})
    schemas, components = msgspec.json.schema_components(shapes, ref_template="#/components/schemas/{name}")
    schema = dict(zip(shapes, schemas, strict=True))
    paths: dict[str, dict[str, Any]] = {}
    for each in routes:
        media = "text/plain" if each.reply is str else "application/json"
        operation = paths.setdefault(each.path, {})[each.method.lower()] = {
            "operationId": each.handler.__name__,
            "description": inspect.getdoc(each.handler),
            "security": [] if each.access == "open" else [{"key": []}],
            "parameters": [
                {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
                for name in re.findall(r"{(\w+)}", each.path)
            ],
            "responses": {
                str(each.status): {"description": "Done", "content": {media: {"schema": schema[each.reply]}}},
                "default": {
                    "description": "A problem. 429 and 503 come with Retry-After.",
                    "content": {"application/problem+json": {"schema": schema[Problem]}},
                },
            },
        }
        if each.body is not None:
            content = {"application/json": {"schema": schema[each.body]}}
            operation["requestBody"] = {"required": True, "content": content}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Takt", "version": version("takt-translate")},
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }
