"""One environment of a worker."""

import copy
import random
import struct
from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium import Space

from .errors import Mistake
from .layout import Layout
from .making import Env, Request, make, name_of
from .pickling import pickled, unpickle_into
from .records import METHOD, Recorder, find_mask
from .server import Description
from .spaces import layout_of
from .streams import GlobalStreams

FRAME = struct.Struct("<HHf")
USUAL_FPS = 30


class Single:
    env: Env
    streams: GlobalStreams

    def __init__(self, request: Request) -> None:
        self.request = request
        if request.layout is not None:
            self.layout = Layout.from_json(request.layout)
            self.recorder = Recorder(self.layout, request.metrics, request.action_mask)

    def describe(self) -> Description:
        self.make_anew(seed=0)
        env = self.env
        layout = layout_of(env.observation_space, env.action_space, None)
        observation, info = env.reset(seed=0)
        if self.request.action_mask and layout.choices:
            layout.mask = find_mask(observation, info, env.has_wrapper_attr(METHOD))
        Recorder(layout, [], self.request.action_mask).shown(observation, info, self.masks)
        return Description(name_of(env), layout, envs=1)

    def make(self, seed: int) -> None:
        self.make_anew(seed)
        if layout_of(self.env.observation_space, self.env.action_space, self.layout.mask) != self.layout:
            found = f"{self.env.observation_space} and {self.env.action_space}"
            raise Mistake(f"its spaces, {found}, are not those of the first environment that was made")

    def make_anew(self, seed: int) -> None:
        self.close()
        self.streams = GlobalStreams(seed)
        self.env = make(self.request, self.streams)

    def reset(self, seeds: list[int]) -> bytes:
        if seeds:
            self.streams = GlobalStreams(seeds[0])
            seed_spaces(self.env, seeds[0])
        self.streams.install()
        observation, info = self.env.reset(seed=seeds[0] if seeds else None)
        return self.recorder.shown(observation, info, self.masks)

    def step(self, action: bytes) -> bytes:
        self.streams.install()
        result = self.env.step(self.layout.decode_actions(action))
        if len(result) != 5:
            raise Mistake(f"its step gave {len(result)} values, but Gymnasium's gives 5, with `truncated` the fourth")
        observation, reward, terminated, truncated, info = result
        return self.recorder.step((reward, terminated, truncated), observation, info, self.masks)

    def masks(self) -> Any:
        return self.env.get_wrapper_attr(METHOD)()

    def render(self) -> bytes:
        """The height, the width, the frames in a second, and the pixels."""
        self.streams.install()
        frame = np.asarray(self.env.render() if self.env.render_mode == "rgb_array" else None)
        if frame.ndim != 3 or frame.shape[2] not in (3, 4):
            raise Mistake('a video needs an environment that renders an image with `render_mode="rgb_array"`')
        fps = self.env.metadata.get("render_fps") or USUAL_FPS
        return FRAME.pack(frame.shape[0], frame.shape[1], fps) + frame[:, :, :3].astype(np.uint8).tobytes()

    def pickle(self) -> bytes:
        GlobalStreams.put_away()
        return pickled(self.env, self.streams)

    def unpickle(self, data: bytes) -> None:
        self.streams = unpickle_into(self.env, data)

    def try_pickle(self, data: bytes) -> None:
        """What holds only a handle on a simulator can be pickled, but fails once it is used."""
        self.unpickle(data)
        self.streams.install()
        try:
            self.env.reset()
        finally:
            with suppress(Exception):
                self.close()

    def close(self) -> None:
        if hasattr(self, "env"):
            vars(self).pop("env").close()


def seed_spaces(env: Env, seed: int) -> None:
    """An environment may sample from its own spaces, as for an opponent's moves."""
    for number, layer in enumerate([env, env.unwrapped]):
        for name in ["action_space", "observation_space"]:
            if isinstance(getattr(type(layer), name, None), Space):
                # That of its class would be shared with the others of this worker.
                vars(layer).setdefault(name, copy.deepcopy(getattr(layer, name)))
            with suppress(AttributeError):
                getattr(layer, name).seed(random.Random(f"{name} {number} {seed}").getrandbits(31))
