"""What the service takes and answers, the limits on it, and its OpenAPI schema."""

from typing import Annotated, Any, TypeVar

from fastapi import FastAPI, Request, Response
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.json_schema import models_json_schema
from pydantic_core import from_json, to_json

from feint import __version__
from feint.runtime.service.events import Encoder

MOST_BYTES, MOST_EVENTS, LONGEST_ID = 8 << 20, 1_000, 256

_Whole = Annotated[int, Field(ge=-(2**63), lt=2**64)]
Id = Annotated[str, Field(min_length=1, max_length=LONGEST_ID)] | _Whole
_AN_ID = f"must be a whole number, or text of 1 to {LONGEST_ID} characters."
_PROBLEMS = {
    "id": _AN_ID,
    "unit": _AN_ID,
    "features": "must be an object, with a value for each of the model's columns.",
    "malicious": "must be true or false.",
}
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


class _Strict(BaseModel):
    # A misspelt "unit" that was ignored would silently give every retry a fresh draw.
    model_config = ConfigDict(strict=True, extra="forbid")


class EventIn(_Strict):
    id: Id
    features: dict[str, int | float | str | bool | None]
    unit: Annotated[str, Field(max_length=LONGEST_ID)] | _Whole | None = None


class Events(_Strict):
    events: list[EventIn] = Field(max_length=MOST_EVENTS, fail_fast=True)


class Verdict(_Strict):
    id: Id
    malicious: bool


class Verdicts(_Strict):
    verdicts: list[Verdict] = Field(max_length=MOST_EVENTS, fail_fast=True)


class DecisionOut(BaseModel):
    id: str | int
    score: float
    probability: float = Field(description="The probability of inspection that was really used.")
    inspect: bool
    policy_probability: float = Field(description="The probability before pacing.")
    paced: bool = Field(description="Whether the capacity lowered the probability.")
    model: str = Field(description="The fingerprint of the model that made this decision.")


class Decisions(BaseModel):
    model: str = Field(description="The fingerprint of the model that is serving.")
    decisions: list[DecisionOut]


class Recorded(BaseModel):
    recorded: int


class Status(BaseModel):
    status: str
    model: str


class Problem(BaseModel):
    detail: str
    id: str | int | None = None
    field: str | None = None


class RefusalError(Exception):
    def __init__(
        self, status: int, detail: str, id: str | int | None = None, field: str | None = None
    ) -> None:
        self.status, self.problem = status, {"detail": detail, "id": id, "field": field}

    def response(self) -> Response:
        extra = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
        return answer(self.problem, self.status, extra.get(self.status))


def answer(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(to_json(content), status, headers, "application/json")


def bad_item(status: int, noun: str, id: str | int, field: str, problem: str) -> RefusalError:
    return RefusalError(status, f"{noun} {id!r}, field {field!r}: {problem}", id, field)


Body = TypeVar("Body", bound=BaseModel)


async def read_body(request: Request, kind: type[Body]) -> Body:
    """In one pass of Pydantic's parser, which stops at deep nesting."""
    parts, size, more = [], 0, True
    declared = next((int(v) for k, v in request.scope["headers"] if k == b"content-length"), 0)
    while more and max(size, declared) <= MOST_BYTES:
        message = await request.receive()
        if message["type"] != "http.request":
            raise RefusalError(400, "The connection closed before the body had arrived.")
        parts.append(message.get("body", b""))
        size, more = size + len(parts[-1]), message.get("more_body", False)
    if max(size, declared) > MOST_BYTES:
        raise RefusalError(413, f"The body is over {MOST_BYTES >> 20} MiB. Send smaller batches.")
    body = b"".join(parts).removeprefix(b"\xef\xbb\xbf")
    try:
        return kind.model_validate_json(body)
    except ValidationError as error:
        raise _explain(error, body, next(iter(kind.model_fields))) from None


def _explain(error: ValidationError, body: bytes, items: str) -> RefusalError:
    first = error.errors(include_url=False, include_input=False)[0]
    kind, place = first["type"], first["loc"]
    if kind == "json_invalid":
        deep = "recursion limit" in first["msg"]
        flat = "The body is nested too deeply: a feature cannot hold a list or an object."
        return RefusalError(400, flat if deep else f"{first['msg']}.")
    if kind == "too_long" and len(place) == 1:
        return RefusalError(413, f"A request may hold {MOST_EVENTS:,} {items}. Send fewer at once.")
    if len(place) < 3:
        shape = f'The body must be {{"{items}": [{{"id": ...}}, ...]}}, with no other field.'
        return RefusalError(422, shape)
    field = str(place[2])
    if kind == "missing":
        problem = "is missing."
    elif field == "features" and len(place) > 3:
        field, problem = str(place[3]), "must be a number, text, true, false or null, not nested."
    else:
        problem = "is not known." if kind == "extra_forbidden" else _PROBLEMS[field]
    noun, id = items[:-1].capitalize(), from_json(body)[items][place[1]].get("id")
    if field == "id" or type(id) not in (str, int):
        return RefusalError(422, f"{items}[{place[1]}], field {field!r}: it {problem}", None, field)
    return bad_item(422, noun, id, field, f"it {problem}")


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
