"""What the service takes and answers, the limits on it, and its OpenAPI schema."""

from typing import Annotated, Any, TypeVar

from fastapi import FastAPI, Response
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError
from pydantic.json_schema import models_json_schema
from pydantic_core import from_json, to_json
from starlette.types import Receive, Scope, Send

from feint import __version__
from feint.io import limits, mail
from feint.runtime.service.events import Encoder

MOST_BYTES, MOST_EVENTS, MOST_FEATURES, LONGEST_ID = 8 << 20, 1_000, limits.COLUMNS, 256
_MOST_FIELDS = 16  # more than any object has, but for features

_Whole = Annotated[int, Field(ge=-(2**63), lt=2**64)] | Annotated[FiniteFloat, Field(multiple_of=1)]
Id = Annotated[str, Field(min_length=1, max_length=LONGEST_ID)] | _Whole
_Short = Annotated[str, Field(max_length=LONGEST_ID)]
_Cell = _Short | float | None
AN_ID = f"must be a whole number, or text of 1 to {LONGEST_ID} characters."
A_TIME = "must be a time such as 2025-03-03T14:30:00Z, or a number of seconds since 1970."
_PROBLEMS = {
    "id": AN_ID,
    "unit": AN_ID,
    "features": "must be an object, with a value for each of the model's columns.",
    "message": "must be text: the raw message's bytes in base64.",
    "time": A_TIME,
    "amount": "must be a number.",
    "malicious": "must be true or false.",
}
_SCHEMAS = "#/components/schemas/"
_BODIES = {"/v1/decide": "Events", "/v1/verdicts": "Verdicts", "/v1/outcomes": "Outcomes"}
_ACCESS = {401: "The bearer token is missing or wrong.", 403: "This caller needs a token."}
_LOG = {503: "The log cannot be written. Nothing was done."}
_BODY = {
    400: "The body is not JSON, or is nested too deeply.",
    413: f"The body is over {MOST_BYTES >> 20} MiB, or holds too many items or features.",
    422: "An item is bad. Nothing was done.",
}
_REFUSALS = {
    "/v1/decide": _ACCESS | _BODY | _LOG | {409: "An id has been seen with other features."},
    "/v1/verdicts": _ACCESS | _BODY | _LOG | {409: "An id has no decision, or there is no log."},
    "/v1/outcomes": _ACCESS | _BODY | _LOG | {409: "There is no log."},
    "/v1/reload": _ACCESS | _LOG | {409: "The model file is bad. The old model is still serving."},
    "/healthz": _LOG,
    "/metrics": _ACCESS,
}


class _Strict(BaseModel):
    # A misspelt "unit" that was ignored would silently give every retry a fresh draw.
    model_config = ConfigDict(strict=True, extra="forbid")


class EventIn(_Strict):
    id: Id
    features: dict[str, Any] | None = Field(None, description="Needed unless there is a message.")
    unit: _Short | _Whole | None = None
    message: str | None = Field(None, description="The bytes of a raw mail message, in base64.")
    time: _Cell = Field(None, description="When it happened: ISO 8601, or seconds since 1970.")
    amount: _Cell = Field(None, description="By default, the model's own column of amounts.")


class Events(_Strict):
    events: list[EventIn] = Field(max_length=MOST_EVENTS, fail_fast=True)


class Verdict(_Strict):
    id: Id
    malicious: bool


class Verdicts(_Strict):
    verdicts: list[Verdict] = Field(max_length=MOST_EVENTS, fail_fast=True)


class Outcome(_Strict):
    id: Id
    malicious: bool = True
    time: _Cell = Field(None, description="When it became known. By default, now.")


class Outcomes(_Strict):
    outcomes: list[Outcome] = Field(max_length=MOST_EVENTS, fail_fast=True)


class DecisionOut(BaseModel):
    id: str | int | float
    score: float
    probability: float = Field(description="The probability of inspection that was really used.")
    inspect: bool = Field(description="Whether the event gets any action but 'allow'.")
    policy_probability: float = Field(description="The probability before pacing.")
    paced: bool = Field(description="Whether a capacity changed any probability.")
    model: str = Field(description="The fingerprint of the model that made this decision.")
    action: str | None = Field(None, description="Only of a model with actions: one, or 'allow'.")
    action_probabilities: dict[str, float] | None = Field(
        None, description="Likewise: the probability that each action really had."
    )


class Decisions(BaseModel):
    model: str = Field(description="The fingerprint of the model that is serving.")
    decisions: list[DecisionOut]


class Recorded(BaseModel):
    recorded: int


class RecordedOutcomes(Recorded):
    unknown: int = Field(description="How many of them have an id with no decision in the log.")


class Status(BaseModel):
    status: str
    model: str


class Problem(BaseModel):
    detail: str
    id: str | int | float | None = None
    field: str | None = None


class RefusalError(Exception):
    def __init__(
        self, status: int, detail: str, id: str | float | None = None, field: str | None = None
    ) -> None:
        self.status, self.problem = status, {"detail": detail, "id": id, "field": field}

    def response(self) -> Response:
        extra = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
        return answer(self.problem, self.status, extra.get(self.status))


def answer(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(to_json(content), status, headers, "application/json")


async def send_answer(send: Send, content: Any) -> None:
    """`answer`, without the cost of a `Response`."""
    body = to_json(content)
    headers = (b"content-length", b"%d" % len(body)), (b"content-type", b"application/json")
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": body})


def bad_item(status: int, noun: str, id: str | float, field: str, problem: str) -> RefusalError:
    return RefusalError(status, f"{noun} {id!r}, field {field!r}: {problem}", id, field)


Body = TypeVar("Body", bound=BaseModel)


async def read_body(scope: Scope, receive: Receive, kind: type[Body]) -> Body:
    parts, size, more = [], 0, True
    declared = int(dict(scope["headers"]).get(b"content-length", 0))
    while more and max(size, declared) <= MOST_BYTES:
        message = await receive()
        if message["type"] != "http.request":
            raise RefusalError(400, "The connection closed before the body had arrived.")
        parts.append(message.get("body", b""))
        size, more = size + len(parts[-1]), message.get("more_body", False)
    if max(size, declared) > MOST_BYTES:
        raise RefusalError(413, f"The body is over {MOST_BYTES >> 20} MiB. Send smaller batches.")
    items = kind.__name__.lower()
    try:
        body = from_json(b"".join(parts).removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        deep = "recursion limit" in str(error)
        detail = "The body is nested too deeply." if deep else f"Invalid JSON: {error}."
        raise RefusalError(400, detail) from None
    _require_bounded(body, items)
    try:
        return kind.model_validate(body)
    except ValidationError as error:
        raise _explain(error, body, items) from None


def _require_bounded(body: Any, items: str) -> None:
    """Before Pydantic, which would list an error for each of a million unknown fields."""
    if not (isinstance(body, dict) and len(body) == 1 and isinstance(body.get(items), list)):
        raise _misshapen(items)
    if len(body[items]) > MOST_EVENTS:
        raise RefusalError(413, f"A request may hold {MOST_EVENTS:,} {items}. Send fewer at once.")
    for row, item in enumerate(body[items]):
        if not isinstance(item, dict):
            raise _misshapen(items)
        if len(item) > _MOST_FIELDS:
            hint = " Put the model's columns in 'features'." * (items == "events")
            raise RefusalError(422, f"{items}[{row}] has fields that are not known.{hint}")
        if isinstance(features := item.get("features"), dict) and len(features) > MOST_FEATURES:
            detail = f"{items}[{row}] has over {MOST_FEATURES:,} features. Send only the model's."
            raise RefusalError(413, detail, None, "features")


def _misshapen(items: str) -> RefusalError:
    shape = f'{{"{items}": [{{"id": ...}}, ...]}}'
    return RefusalError(422, f"The body must be {shape}, with no other field.")


def _explain(error: ValidationError, body: Any, items: str) -> RefusalError:
    first = error.errors(include_url=False, include_input=False)[0]
    kind, row, field = first["type"], first["loc"][1], str(first["loc"][2])
    if kind == "missing":
        problem = "is missing."
    else:
        problem = "is not known." if kind == "extra_forbidden" else _PROBLEMS[field]
    noun, id = items[:-1].capitalize(), body[items][row].get("id")
    if field == "id":
        return RefusalError(422, f"{items}[{row}], field {field!r}: it {problem}", None, field)
    return bad_item(422, noun, id, field, f"it {problem}")


def describe(app: FastAPI, encoder: Encoder, guarded: bool) -> dict[str, Any]:
    """The routes read their own bodies, to apply the limits, so FastAPI cannot describe those."""
    document = get_openapi(title="feint", version=__version__, routes=app.routes)
    _, taken = models_json_schema(
        [(kind, "validation") for kind in (Events, Verdicts, Outcomes, Problem)],
        ref_template=_SCHEMAS + "{model}",
    )
    schemas = document["components"]["schemas"]
    schemas |= taken["$defs"]
    layout = encoder.layout
    schemas["EventIn"]["properties"]["features"] = {
        "type": "object",
        "required": [name for name in layout.names if name not in mail.TEXT],
        "properties": {
            name: {"type": ["number", "boolean", "string", "null"]} for name in layout.numbers
        }
        | {name: {"type": ["string", "number", "boolean", "null"]} for name in layout.texts},
    }
    if set(mail.TEXT).isdisjoint(layout.names):
        schemas["EventIn"]["required"].append("features")
        del schemas["EventIn"]["properties"]["message"]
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
