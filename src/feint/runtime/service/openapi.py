"""The OpenAPI schema, which names the serving model's columns."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic.json_schema import models_json_schema

from feint import __version__
from feint.runtime.service.events import Encoder
from feint.runtime.service.messages import MOST_BYTES, MOST_EVENTS, Events, Problem, Verdicts

_SCHEMAS = "#/components/schemas/"
_BODIES = {"/v1/decide": "Events", "/v1/verdicts": "Verdicts"}
_ACCESS = {401: "The bearer token is missing or wrong.", 403: "This caller needs a token."}
_LOG = {503: "The log cannot be written. Nothing was done."}
_BODY = {
    400: "The body is not JSON, or is nested too deeply.",
    413: f"The body is over {MOST_BYTES >> 20} MiB, or holds over {MOST_EVENTS:,} items.",
    422: "An item is bad. Nothing was done.",
}
_REFUSALS = {
    "/v1/decide": _ACCESS | _BODY | _LOG | {409: "An id has been seen with other features."},
    "/v1/verdicts": _ACCESS | _BODY | _LOG | {409: "An id has no decision, or there is no log."},
    "/v1/reload": _ACCESS | _LOG | {409: "The model file is bad. The old model is still serving."},
    "/healthz": _LOG,
    "/metrics": _ACCESS,
}


def describe(app: FastAPI, encoder: Encoder, guarded: bool) -> dict[str, Any]:
    """The routes read their own bodies, to apply the limits, so FastAPI cannot describe those."""
    document = get_openapi(title="feint", version=__version__, routes=app.routes)
    _, taken = models_json_schema(
        [(kind, "validation") for kind in (Events, Verdicts, Problem)],
        ref_template=_SCHEMAS + "{model}",
    )
    schemas = document["components"]["schemas"]
    schemas |= taken["$defs"]
    layout = encoder.layout
    schemas["EventIn"]["properties"]["features"] |= {
        "required": layout.names,
        "properties": {
            name: {"type": ["number", "boolean", "string", "null"]} for name in layout.numbers
        }
        | {name: {"type": ["string", "number", "boolean", "null"]} for name in layout.texts},
    }
    schemas["Events"]["examples"] = [{"events": [{"id": "a1", "features": encoder.example()}]}]
    if guarded:
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for path, refusals in _REFUSALS.items():
        (operation,) = document["paths"][path].values()
        for status, text in sorted(refusals.items()):
            operation["responses"][str(status)] = {"description": text, **_json("Problem")}
        if path in _BODIES:
            operation["requestBody"] = {"required": True, **_json(_BODIES[path])}
        if guarded and 401 in refusals:
            operation["security"] = [{"token": []}]
    document["paths"]["/metrics"]["get"]["responses"]["200"]["content"] = {"text/plain": {}}
    return document


def _json(name: str) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": {"$ref": _SCHEMAS + name}}}}
