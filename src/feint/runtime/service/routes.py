"""The service's routes."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.types import ASGIApp, Receive, Scope, Send

from feint.core.errors import CellError
from feint.model_file.file import ModelFile
from feint.runtime.decide import INSPECT
from feint.runtime.log import IdError
from feint.runtime.log_format import LogError
from feint.runtime.service import messages
from feint.runtime.service.access import objection
from feint.runtime.service.decisions import Batcher, DecisionService, Event, ServedModel, patiently
from feint.runtime.service.messages import RefusalError, answer, bad_item, describe, read_body
from feint.runtime.service.metrics import Metrics, logger


class HttpService:
    def __init__(
        self, service: DecisionService, load: Callable[[], ModelFile], token: bytes | None
    ) -> None:
        self._service, self._load, self._token = service, load, token
        self._batcher, self._metrics, self._reloading = Batcher(service), Metrics(), asyncio.Lock()
        self._log_failed = False
        service.on_decided = self._metrics.count
        if service.log:
            service.log.never_wait()

    def app(self) -> ASGIApp:
        app = FastAPI(docs_url=None, redoc_url=None, openapi_url=None, lifespan=self._lifespan)
        app.post("/v1/decide", response_model=messages.Decisions)(self.decide)
        app.post("/v1/verdicts", response_model=messages.Recorded)(self.verdicts)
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
            request = Request(scope, receive)
            try:
                response = await self.decide(request)
            except (RefusalError, LogError) as error:
                response = await self._refuse(request, error)
            await response(scope, receive, send)

        return shortcut

    async def decide(self, request: Request) -> Response:
        """Decide which events to inspect. A repeated id gets its logged answer."""
        self._admit(request)
        start, sent = time.perf_counter(), (await read_body(request, messages.Events)).events
        events = [
            Event(
                str(event.id), None if event.unit in (None, "") else str(event.unit), event.features
            )
            for event in sent
        ]
        try:
            made = await self._batcher.decide(events) if events else []
        except CellError as error:
            status = 409 if isinstance(error, IdError) else 422
            id, field = sent[error.row].id, str(error.column)
            raise bad_item(status, "Event", id, field, error.problem) from None
        decisions = [
            {
                "id": event.id,
                "score": decision.score,
                "probability": decision.probability,
                "inspect": decision.action == INSPECT,
                "policy_probability": decision.policy_probability,
                "paced": decision.probability < decision.policy_probability,
                "model": decision.model,
            }
            for event, decision in zip(sent, made, strict=True)
        ]
        self._metrics.latency.observe(time.perf_counter() - start)
        return answer({"model": self._service.model.fingerprint, "decisions": decisions})

    async def verdicts(self, request: Request) -> Response:
        """Record what reviewers found. An id's latest verdict counts."""
        self._admit(request)
        sent = (await read_body(request, messages.Verdicts)).verdicts
        if self._service.log is None:
            raise RefusalError(409, "Verdicts are kept in the log. Start the service with --log.")
        ids, labels = [str(verdict.id) for verdict in sent], [verdict.malicious for verdict in sent]
        try:
            await patiently(self._service.log.add_verdicts, ids, labels, time.time())
        except IdError as error:
            raise bad_item(409, "Verdict", sent[error.row].id, "id", error.problem) from None
        self._metrics.verdicts.inc(len(sent))
        return answer({"recorded": len(sent)})

    async def reload(self, request: Request) -> Response:
        """Read the model file again. If it is bad, the old model goes on serving."""
        self._admit(request)
        async with self._reloading:
            try:
                model = await asyncio.to_thread(lambda: ServedModel(self._load()))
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
        if self._log_failed and self._service.log:
            await patiently(self._service.log.require_writable)
            self._log_failed = False
        return answer({"status": "ok", "model": self._service.model.fingerprint})

    async def metrics(self, request: Request) -> Response:
        """Counts and times, in Prometheus's format."""
        self._admit(request)
        self._metrics.model.info({"fingerprint": self._service.model.fingerprint})
        self._metrics.capacity_used.set(self._service.capacity_used())
        return Response(generate_latest(self._metrics.registry), media_type=CONTENT_TYPE_LATEST)

    async def openapi(self, request: Request) -> Response:
        self._admit(request)
        return answer(describe(request.app, self._service.model.encoder, self._token is not None))

    def _admit(self, request: Request) -> None:
        if refused := objection(request.scope["headers"], self._token):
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
        yield
        if self._service.log:
            self._service.log.close()  # here, as Uvicorn ends the process by the signal it caught
