"""The service's routes."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.types import ASGIApp, Receive, Scope, Send

from feint.core.errors import CellError
from feint.model_file.file import ModelFile
from feint.runtime.decide import ALLOW, INSPECT
from feint.runtime.log import DecisionLog, IdError
from feint.runtime.log_format import Decision, LogError
from feint.runtime.service import messages
from feint.runtime.service.access import objection
from feint.runtime.service.batcher import Batcher, patiently
from feint.runtime.service.decisions import DecisionService, ServedModel
from feint.runtime.service.fields import read_events, read_id, read_times
from feint.runtime.service.messages import (
    RefusalError,
    answer,
    bad_item,
    describe,
    read_body,
    send_answer,
)
from feint.runtime.service.metrics import Metrics, logger

_TENDING_SECONDS = 1.0


class HttpService:
    def __init__(
        self, service: DecisionService, load: Callable[[], ModelFile], token: bytes | None
    ) -> None:
        self._service, self._load, self._token = service, load, token
        self._batcher, self._metrics, self._reloading = Batcher(service), Metrics(), asyncio.Lock()
        self._log_failed = False
        service.on_decided, service.on_new_log = self._metrics.count, self._note_new_log

    def app(self) -> ASGIApp:
        app = FastAPI(docs_url=None, redoc_url=None, openapi_url=None, lifespan=self._lifespan)
        app.post("/v1/decide", response_model=messages.Decisions)(self.decide)
        app.post("/v1/verdicts", response_model=messages.Recorded)(self.verdicts)
        app.post("/v1/outcomes", response_model=messages.RecordedOutcomes)(self.outcomes)
        app.post("/v1/reload", response_model=messages.Status)(self.reload)
        app.get("/healthz", response_model=messages.Status)(self.health)
        app.get("/metrics", response_class=Response)(self.metrics)
        app.get("/openapi.json", include_in_schema=False)(self.openapi)
        app.exception_handler(RefusalError)(self._refuse)
        app.exception_handler(LogError)(self._refuse)

        async def shortcut(scope: Scope, receive: Receive, send: Send) -> None:
            """FastAPI's layers around a route take longer than a decision does."""
            if (scope.get("method"), scope.get("path")) != ("POST", "/v1/decide"):
                return await app(scope, receive, send)
            try:
                content = await self._decide(scope, receive)
            except (RefusalError, LogError) as error:
                refusal = await self._refuse(Request(scope), error)
                return await refusal(scope, receive, send)
            await send_answer(send, content)

        return shortcut

    async def decide(self, request: Request) -> Response:
        """Decide which events to inspect. A repeated id gets its logged answer."""
        return answer(await self._decide(request.scope, request.receive))

    async def verdicts(self, request: Request) -> Response:
        """Record what reviewers found. An id's latest verdict counts."""
        self._admit(request.scope)
        sent = (await read_body(request.scope, request.receive, messages.Verdicts)).verdicts
        self._require_log("Verdicts")
        try:
            ids = [read_id(row, verdict.id) for row, verdict in enumerate(sent)]
            labels, now = [verdict.malicious for verdict in sent], time.time()
            await patiently(self._service.with_log, lambda log: log.add_verdicts(ids, labels, now))
        except CellError as error:
            raise _bad_cell("Verdict", sent, error) from None
        self._metrics.verdicts.inc(len(sent))
        return answer({"recorded": len(sent)})

    async def outcomes(self, request: Request) -> Response:
        """Record what became known later, such as chargebacks. An unknown id is only counted."""
        self._admit(request.scope)
        sent = (await read_body(request.scope, request.receive, messages.Outcomes)).outcomes
        self._require_log("Outcomes")
        try:
            ids = [read_id(row, outcome.id) for row, outcome in enumerate(sent)]
            given = read_times([outcome.time for outcome in sent])
        except CellError as error:
            raise _bad_cell("Outcome", sent, error) from None
        labels, now = [outcome.malicious for outcome in sent], time.time()
        times = [now if known is None else known for known in given]
        unknown = await patiently(
            self._service.with_log, lambda log: log.add_outcomes(ids, labels, times)
        )
        self._metrics.outcomes.inc(len(sent))
        return answer({"recorded": len(sent), "unknown": unknown})

    async def reload(self, request: Request) -> Response:
        """Read the model file again. If it is bad, the old model goes on serving."""
        self._admit(request.scope)
        async with self._reloading:
            try:
                model = await asyncio.to_thread(lambda: ServedModel(self._load()))
                self._service.require_fitting(model)
            except Exception as error:  # a user's own model may raise anything
                detail = f"The model {self._service.model.fingerprint} is still serving. {error}"
                self._metrics.reloads.labels("refused").inc()
                logger.warning(detail)
                raise RefusalError(409, detail) from None
            await patiently(self._service.install, model)
        self._metrics.reloads.labels("loaded").inc()
        logger.info("Now serving the model %s.", model.fingerprint)
        return answer({"status": "ok", "model": model.fingerprint})

    async def health(self) -> Response:
        """Whether the service can decide. It needs no token."""
        if self._service.log_file:
            check = (
                DecisionLog.require_writable if self._log_failed else DecisionLog.require_in_place
            )
            await patiently(self._service.with_log, check)
            self._log_failed = False
        return answer({"status": "ok", "model": self._service.model.fingerprint})

    async def metrics(self, request: Request) -> Response:
        """Counts and times, in Prometheus's format."""
        self._admit(request.scope)
        model = self._service.model
        self._metrics.show(model.fingerprint, model.ladder.names, self._service.capacity_used())
        return Response(generate_latest(self._metrics.registry), media_type=CONTENT_TYPE_LATEST)

    async def openapi(self, request: Request) -> Response:
        self._admit(request.scope)
        return answer(describe(request.app, self._service.model.encoder, self._token is not None))

    async def _decide(self, scope: Scope, receive: Receive) -> dict[str, Any]:
        self._admit(scope)
        start, sent = time.perf_counter(), (await read_body(scope, receive, messages.Events)).events
        schema = self._service.model.rule.schema
        try:
            if any(event.message for event in sent):  # a large one takes seconds to parse
                events = await asyncio.to_thread(read_events, sent, schema)
            else:
                events = read_events(sent, schema)
            made = await self._batcher.decide(events) if events else []
        except CellError as error:
            raise _bad_cell("Event", sent, error) from None
        decisions = list(map(self._told, sent, made))
        self._metrics.latency.observe(time.perf_counter() - start)
        return {"model": self._service.model.fingerprint, "decisions": decisions}

    def _told(self, event: messages.EventIn, decision: Decision) -> dict[str, Any]:
        lowered = decision.probability != decision.policy_probability
        told: dict[str, Any] = {
            "id": event.id,
            "score": decision.score,
            "probability": decision.probability,
            "inspect": decision.action != ALLOW,
            "policy_probability": decision.policy_probability,
            "paced": lowered
            or decision.action_probabilities != decision.policy_action_probabilities,
            "model": decision.model,
        }
        names = self._service.actions[decision.model]
        if names or self._service.model.ladder.stops:
            each = dict(zip(names or (INSPECT,), decision.by_action, strict=True))
            told |= {"action": decision.action, "action_probabilities": each}
        return told

    def _require_log(self, items: str) -> None:
        if self._service.log_file is None:
            raise RefusalError(409, f"{items} are kept in the log. Start the service with --log.")

    def _note_new_log(self) -> None:
        self._metrics.new_logs.inc()
        logger.warning(
            "The log %s was moved, deleted or replaced. Decisions go on in the file of that name, "
            "which may not know the earlier ids.",
            self._service.log_file,
        )

    def _admit(self, scope: Scope) -> None:
        if refused := objection(scope["headers"], self._token):
            raise RefusalError(*refused)

    async def _refuse(self, request: Request, error: Exception) -> Response:
        if not isinstance(error, RefusalError):
            self._log_failed = True
            self._metrics.warn("%s Nothing is decided until it can be written.", str(error))
            error = RefusalError(503, "The log cannot be written, so nothing was done. Try again.")
        self._metrics.refusals.labels(error.status).inc()
        return error.response()

    @asynccontextmanager
    async def _lifespan(self, app: FastAPI) -> AsyncIterator[None]:
        tending = asyncio.create_task(self._tend_log())
        yield
        tending.cancel()
        self._service.close()  # here, as Uvicorn ends the process by the signal it caught

    async def _tend_log(self) -> None:
        """So that a log which is moved holds every answer, even if no request comes after."""
        while self._service.log_file:
            await asyncio.sleep(_TENDING_SECONDS)
            try:
                self._service.with_log(DecisionLog.tend)
            except LogError as error:
                self._metrics.warn("%s", str(error))


def _bad_cell(noun: str, sent: Sequence[Any], error: CellError) -> RefusalError:
    status = 409 if isinstance(error, IdError) else 422
    return bad_item(status, noun, sent[error.row].id, str(error.column), error.problem)
