"""Waiting for a backend that may never answer."""

import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from threading import Thread
from typing import TypeVar

from tfmend.sources.selection import Patience

T = TypeVar("T")


def in_background(work: Callable[[], T]) -> Future[T]:
    """Start the work. Unlike a pool's thread, this one does not keep the process from ending."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future


def as_far_as_it_goes(items: Iterator[T], patience: Patience) -> Generator[T, None, None]:
    """The items up to the first that is late or fails, in whatever way. The time is taken off `patience`."""
    deadline = time.monotonic() + patience.seconds
    try:
        with suppress(Exception):
            while (left := deadline - time.monotonic()) > 0:
                yield in_background(partial(next, items)).result(left)
    finally:
        patience.seconds = max(0, deadline - time.monotonic())
