"""`feint serve`."""

import os
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Annotated

from feint.cli import options as shared
from feint.cli import terminal
from feint.core.errors import needing, warn

Host = Annotated[
    str, shared.option("--host", "ADDRESS", "Default: 127.0.0.1. Beyond loopback, set FEINT_TOKEN.")
]
Port = Annotated[int, shared.option("--port", "N", "Default: 8000. With 0, any that is free.")]
Log = Annotated[
    Path | None, shared.option("--log", "FILE", "Keep decisions, verdicts and outcomes here.")
]
Cap = Annotated[
    list[str] | None,
    shared.option("--capacity", "[ACTION=]N/TIME", "A hard cap, such as 100/h. Repeats."),
]


def serve(
    model: shared.Model,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    log: Log = None,
    capacity: Cap = None,
    user_model: shared.UserModel = None,
) -> None:
    """Decide live events over HTTP. Needs a secret in FEINT_KEY."""
    with ExitStack() as resources:
        with terminal.working():
            from feint.runtime.service.access import require_secrets

            key, token = os.fsencode(os.getenv("FEINT_KEY", "")), None
            if "FEINT_TOKEN" in os.environ:
                token = os.fsencode(os.environ["FEINT_TOKEN"])
            require_secrets(host, key, token)
            with needing("serve"):
                from feint.runtime.service import routes, server
            from feint.runtime.capacity import Capacity, read_capacities
            from feint.runtime.service.decisions import DecisionService, ServedModel

            cap = read_capacities(capacity or (), Capacity.parse)
            load = partial(shared.open_model_file, model, user_model)
            first = ServedModel(load())
            listener = resources.enter_context(server.listen(host, port))
            service = resources.enter_context(closing(DecisionService(first, key, log, cap)))
            app = routes.HttpService(service, load, token).app()
            if log is None:
                warn(
                    "Without --log, nothing is kept for `feint estimate`, and a repeated id is "
                    f"decided again.{' A restart resets the capacity.' if cap else ''}"
                )
        terminal.say(
            [f"Serving the model {first.fingerprint} at {server.address(listener)}"], error=True
        )
        server.run(app, listener)
