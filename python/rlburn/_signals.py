"""Ctrl-C, which must wait until the run has saved a checkpoint."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from gymnasium.vector import AsyncVectorEnv


@contextmanager
def deferring_ctrl_c(stop: Callable[[], None]) -> Iterator[None]:
    """The first Ctrl-C calls `stop`, and raises KeyboardInterrupt at the end. A second raises it at once."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    was_pressed = False

    def defer(*_: Any) -> None:
        nonlocal was_pressed
        was_pressed = True
        signal.signal(signal.SIGINT, signal.default_int_handler)
        stop()

    signal.signal(signal.SIGINT, defer)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if was_pressed:
            raise KeyboardInterrupt


@contextmanager
def shielded_from_ctrl_c(env: Any) -> Iterator[None]:
    """A terminal's Ctrl-C would end the processes of an AsyncVectorEnv, without which there can be no checkpoint."""
    if not isinstance(env.unwrapped, AsyncVectorEnv):
        yield
        return
    env.unwrapped.call("has_wrapper_attr", HandlerSetter(signal.SIG_IGN))
    try:
        yield
    finally:
        # After an exception in one of them, they take no more calls.
        with suppress(Exception):
            env.unwrapped.call("has_wrapper_attr", HandlerSetter(signal.default_int_handler))


class HandlerSetter:
    """Sets the handler of Ctrl-C in the process that unpickles it, and is a string there."""

    def __init__(self, handler: Any) -> None:
        self.handler = handler

    def __reduce__(self) -> tuple[Any, ...]:
        return set_handler, (self.handler,)


def set_handler(handler: Any) -> str:
    return str(signal.signal(signal.SIGINT, handler))
