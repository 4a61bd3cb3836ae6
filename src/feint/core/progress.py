"""Progress reports, which go nowhere unless a caller listens."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeAlias, TypeVar

Item = TypeVar("Item")

# Opens a task from its title and its number of steps, and gives a call that ends one step.
Listener: TypeAlias = Callable[[str, int | None], AbstractContextManager[Callable[[], None]]]

_listener: ContextVar[Listener | None] = ContextVar("feint_progress", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def task(title: str, steps: int | None = None) -> AbstractContextManager[Callable[[], None]]:
    listener = _listener.get()
    return listener(title, steps) if listener else nullcontext(lambda: None)


def track(items: Sequence[Item], title: str) -> Iterator[Item]:
    with task(title, len(items)) as advance:
        for item in items:
            yield item
            advance()
