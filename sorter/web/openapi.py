"""The OpenAPI description of the stable calls."""

import inspect
import warnings
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from pydantic import create_model

from sorter.station.controls import Controls, Fields
from sorter.web.guard import COOKIE, PHOTO_PATH
from sorter.web.stable import ANSWERS, COMMAND_PATH, IMPORT_PATH, STABLE

_REFERENCE = "#/components/schemas/"
_BODIES = {PHOTO_PATH: "image/*", IMPORT_PATH: "application/zip"}
_MEDIA = {".png": "image/png", ".csv": "text/csv", "/metrics": "text/plain"}
_ERROR = {"type": "object", "properties": {"error": {"type": "string"}}, "required": ["error"]}
_X_SORTER = {
    "name": "X-Sorter",
    "in": "header",
    "description": "Any value; needed unless a token is sent",
    "schema": {"type": "string", "default": "1"},
}


def describe(app: FastAPI) -> Fields:
    warnings.filterwarnings("ignore", "The 'alias' attribute")  # of a field that FastAPI made up
    whole = app.openapi()
    schemas = dict(whole["components"]["schemas"])
    paths: Fields = {}
    for (method, path), summary in STABLE.items():
        is_command = path.startswith(COMMAND_PATH)
        call = _command(path) if is_command else dict(whole["paths"][path][method.lower()])
        if model := ANSWERS.get(path):
            schema = model.model_json_schema(ref_template=_REFERENCE + "{model}")
            schemas |= schema.pop("$defs", {}) | {model.__name__: schema}
            done = {"description": summary} | _json({"$ref": _REFERENCE + model.__name__})
        else:
            done = call["responses"]["200"]
        for ending, media in _MEDIA.items():
            if path.endswith(ending):
                done = {"description": summary, "content": {media: {}}}
        if method == "POST":
            call["parameters"] = [*call.get("parameters", ()), _X_SORTER]
            if path in _BODIES:
                call["requestBody"] = {"required": True, "content": {_BODIES[path]: {}}}
        call["summary"] = summary
        call["responses"] = {"200": done, "default": {"description": "Refused"} | _json(_ERROR)}
        paths.setdefault(path, {})[method.lower()] = call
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
    }


def _json(schema: object) -> Fields:
    return {"content": {"application/json": {"schema": schema}}}


def _named(part: object, schemas: Fields) -> list[str]:
    """The schemas that a part refers to, directly or not."""
    names = [name for name in schemas if f"'{_REFERENCE}{name}'" in repr(part)]
    return [*names, *(inner for name in names for inner in _named(schemas[name], schemas))]
