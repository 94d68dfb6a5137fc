"""The OpenAPI description of the stable calls."""

import inspect
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from pydantic import create_model

from sorter.station.controls import Controls, Fields
from sorter.web.guard import COOKIE, PHOTO_PATH
from sorter.web.stable import COMMAND_PATH, IMPORT_PATH, STABLE

_BODIES = {PHOTO_PATH: "image/*", IMPORT_PATH: "application/zip"}
_ANSWERS = {".png": "image/png", ".csv": "text/csv", "/metrics": "text/plain"}
_ERROR = {"type": "object", "properties": {"error": {"type": "string"}}, "required": ["error"]}
_X_SORTER = {
    "name": "X-Sorter",
    "in": "header",
    "description": "Any value; needed unless a token is sent",
    "schema": {"type": "string", "default": "1"},
}


def describe(app: FastAPI) -> Fields:
    whole = app.openapi()
    paths: Fields = {}
    for (method, path), summary in STABLE.items():
        is_command = path.startswith(COMMAND_PATH)
        call = _command(path) if is_command else dict(whole["paths"][path][method.lower()])
        done = call["responses"]["200"]
        for ending, media in _ANSWERS.items():
            if path.endswith(ending):
                done = {"description": summary, "content": {media: {}}}
        if method == "POST":
            call["parameters"] = [*call.get("parameters", ()), _X_SORTER]
            if path in _BODIES:
                call["requestBody"] = {"required": True, "content": {_BODIES[path]: {}}}
        call["summary"] = summary
        call["responses"] = {"200": done, "default": {"description": "Refused"} | _json(_ERROR)}
        paths.setdefault(path, {})[method.lower()] = call
    schemas = whole["components"]["schemas"]
    return {
        "openapi": whole["openapi"],
        "info": {"title": "sorter", "version": version("sorter")},
        "paths": paths,
        "security": [{"token": []}, {"login": []}],
        "components": {
            "schemas": {name: schemas[name] for name in _named(paths, schemas)},
            "securitySchemes": {
                "token": {"type": "http", "scheme": "bearer"},
                "login": {"type": "apiKey", "in": "cookie", "name": COOKIE},
            },
        },
    }


def _command(path: str) -> Fields:
    name = path.removeprefix(COMMAND_PATH)
    _, *parameters = inspect.signature(getattr(Controls, name), eval_str=True).parameters.values()
    fields: dict[str, Any] = {
        p.name: (p.annotation, ... if p.default is p.empty else p.default) for p in parameters
    }
    model = create_model(name, **fields)
    arguments = model.model_json_schema()
    return {
        "operationId": name,
        "requestBody": {"required": "required" in arguments} | _json(arguments),
        "responses": {"200": {"description": "The status"} | _json({"type": "object"})},
    }


def _json(schema: object) -> Fields:
    return {"content": {"application/json": {"schema": schema}}}


def _named(part: object, schemas: Fields) -> list[str]:
    """The schemas that a part refers to, directly or not."""
    names = [name for name in schemas if f"'#/components/schemas/{name}'" in repr(part)]
    return [*names, *(inner for name in names for inner in _named(schemas[name], schemas))]
