"""Answering rlburn's messages, whose format `protocol.rs` gives."""

import json
import struct
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Protocol

import numpy as np

from .errors import Mistake, describe
from .layout import Layout
from .making import Request

CALL = struct.Struct("<IBQ")
REPLY = struct.Struct("<BQ")
CONFIGURE, DESCRIBE, MAKE, RESET, STEP, RENDER, PICKLE, UNPICKLE, TRY_PICKLE = range(9)
DONE, MISTAKE, FAILURE = range(3)


@dataclass
class Description:
    name: str
    layout: Layout
    envs: int


class Served(Protocol):
    """An environment, or a vector environment."""

    def describe(self) -> Description: ...
    def make(self, seed: int) -> None: ...
    def reset(self, seeds: list[int]) -> bytes: ...
    def step(self, action: bytes) -> bytes: ...
    def render(self) -> bytes: ...
    def pickle(self) -> bytes: ...
    def unpickle(self, data: bytes) -> None: ...
    def try_pickle(self, data: bytes) -> None: ...
    def close(self) -> None: ...


class Server:
    request: Request

    def __init__(self, serve: Callable[[Request], Served]) -> None:
        self.serve = serve
        self.envs: dict[int, Served] = {}

    def answer(self, message: bytes) -> bytes:
        """Gives a reply for each call in the message."""
        replies = []
        end = 0
        while end < len(message):
            number, method, length = CALL.unpack_from(message, end)
            end += CALL.size + length
            try:
                status, reply = DONE, self.call(number, method, message[end - length : end]) or b""
            except Mistake as mistake:
                status, reply = MISTAKE, str(mistake).encode(errors="replace")
            except Exception as error:
                status, reply = FAILURE, describe(error).encode(errors="replace")
            replies += [REPLY.pack(status, len(reply)), reply]
        return b"".join(replies)

    def call(self, number: int, method: int, argument: bytes) -> bytes | None:
        if method == CONFIGURE:
            fields, _, function = argument.partition(b"\n")
            self.request = Request(**json.loads(fields), function=function)
            return None
        if number not in self.envs:
            self.envs[number] = self.serve(self.request)
        env = self.envs[number]
        if method == STEP:
            return env.step(argument)
        if method == RESET:
            return env.reset(np.frombuffer(argument, "<u4").tolist())
        if method == DESCRIBE:
            return json.dumps(asdict(env.describe())).encode()
        if method == RENDER:
            return env.render()
        if method == PICKLE:
            return env.pickle()
        if method == MAKE:
            env.make(int.from_bytes(argument, "little"))
        elif method == UNPICKLE:
            env.unpickle(argument)
        else:
            env.try_pickle(argument)
        return None

    def close(self) -> None:
        for env in self.envs.values():
            env.close()
