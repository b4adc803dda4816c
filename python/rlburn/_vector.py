"""A Gymnasium or EnvPool vector environment, in any autoreset mode."""

from collections import ChainMap
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

from ._worker.errors import Mistake
from ._worker.layout import Layout
from ._worker.making import Request, name_of
from ._worker.pickling import pickled, unpickle_into
from ._worker.records import METHOD, Recorder, find_mask
from ._worker.server import Description
from ._worker.spaces import MASK, layout_of


class Vector:
    """Writes the records that `vector.rs` of the crate rlburn-gym reads."""

    def __init__(self, env: Any, request: Request) -> None:
        self.env = env
        self.request = request
        # The attribute comes first: the metadata is one dictionary for all vectors of one class of environment.
        mode = getattr(env.unwrapped, "autoreset_mode", None) or env.metadata.get("autoreset_mode")
        self.mode = AutoresetMode(mode or AutoresetMode.NEXT_STEP)
        if request.layout is not None:
            self.layout = Layout.from_json(request.layout)
            self.recorder = Recorder(self.layout, request.metrics, request.action_mask)

    @property
    def holds_single_envs(self) -> bool:
        return isinstance(self.env.unwrapped, SyncVectorEnv | AsyncVectorEnv)

    @property
    def is_envpool(self) -> bool:
        return hasattr(self.env.unwrapped, "all_env_ids")

    def describe(self) -> Description:
        env, core = self.env, self.env.unwrapped
        if self.request.kwargs:
            raise Mistake("it has been made already, so it takes no `env.kwargs`")
        if getattr(core, "is_async", False) or getattr(core, "batch_size", env.num_envs) != env.num_envs:
            raise Mistake("it must step all its environments at once: make it without a `batch_size`")
        layout = layout_of(env.single_observation_space, env.single_action_space, None)
        if self.request.action_mask and layout.choices:
            observations, infos = env.reset()
            has_method = all(core.call("has_wrapper_attr", METHOD)) if self.holds_single_envs else hasattr(core, METHOD)
            layout.mask = find_mask(observations, infos[0] if isinstance(infos, list) else infos, has_method)
        if self.holds_single_envs:
            spec = core.get_attr("spec")[0]
            return Description(spec.id if spec else "vector", layout, env.num_envs)
        return Description(name_of(env), layout, env.num_envs)

    def make(self, seed: int) -> None:
        """It is there already."""

    def reset(self, seeds: list[int]) -> bytes:
        # An EnvPool is seeded when it is made.
        seed = None if not seeds or self.is_envpool else seeds if self.holds_single_envs else seeds[0]
        batch = Batch(self, *self.env.reset(seed=seed))
        return b"".join(self.recorder.shown(*batch.row(row)) for row in range(self.env.num_envs))

    def step(self, action: bytes) -> bytes:
        actions = self.layout.decode_actions(action, self.env.num_envs)
        observations, rewards, terminated, truncated, infos = self.env.step(actions)
        batch = Batch(self, observations, infos)
        has_ended = np.logical_or(terminated, truncated)
        records = []
        for row, outcome in enumerate(zip(rewards, terminated, truncated, strict=True)):
            is_replaced = has_ended[row] and self.mode == AutoresetMode.SAME_STEP
            records.append(self.recorder.step(outcome, *(batch.final_row(row) if is_replaced else batch.row(row))))

        has_restarted = has_ended & (self.mode != AutoresetMode.NEXT_STEP)
        if self.mode == AutoresetMode.DISABLED and has_ended.any():
            batch = Batch(self, *self.env.reset(options={"reset_mask": has_ended}))
        for row, restarted in enumerate(has_restarted):
            records[row] += b"\1" + self.recorder.shown(*batch.row(row)) if restarted else b"\0"
        return b"".join(records)

    def all_masks(self) -> Any:
        core = self.env.unwrapped
        return core.call(METHOD) if self.holds_single_envs else getattr(core, METHOD)()

    def render(self) -> bytes:
        raise Mistake("a vector environment gives no video")

    def pickle(self) -> bytes:
        return pickled(self.env)

    def unpickle(self, data: bytes) -> None:
        unpickle_into(self.env, data)

    def try_pickle(self, data: bytes) -> None:
        """It cannot be made again after a trial."""

    def close(self) -> None:
        """It is its user's to close."""


class Batch:
    """What a vector environment gave at once."""

    def __init__(self, vector: Vector, observations: Any, infos: Any) -> None:
        self.observations = observations
        self.infos = infos
        self.vector = vector

    @cached_property
    def all_masks(self) -> Any:
        return self.vector.all_masks()

    def row(self, row: int) -> tuple[Any, Mapping[str, Any], Any]:
        """One environment's observation and info, and its method for masks."""
        return row_of(self.observations, row), self.info(row), partial(self.masks, row)

    def final_row(self, row: int) -> tuple[Any, Mapping[str, Any], Any]:
        """The same of the episode that a reset has replaced. Its method cannot be called any more."""
        info = self.info(row)
        # A wrapper of the whole vector puts an episode's statistics beside the next one's mask.
        outer = {key: value for key, value in info.items() if key != MASK}
        return info["final_obs"], ChainMap(dict(info.get("final_info", {})), outer), lambda: None

    def info(self, row: int) -> Mapping[str, Any]:
        return self.infos[row] if isinstance(self.infos, list) else InfoRow(self.infos, row)

    def masks(self, row: int) -> Any:
        return self.all_masks[row]


def row_of(batch: Any, row: int) -> Any:
    if isinstance(batch, Mapping):
        return {key: row_of(part, row) for key, part in batch.items()}
    if isinstance(batch, tuple):
        return tuple(row_of(part, row) for part in batch)
    return batch[row]


class InfoRow(Mapping[str, Any]):
    """One environment's info. Beside each key, `_key` says which environments gave it."""

    def __init__(self, infos: Mapping[str, Any], row: int) -> None:
        self.infos = infos
        self.row = row

    def __getitem__(self, key: str) -> Any:
        values = self.infos[key]
        if f"_{key}" in self.infos and not self.infos[f"_{key}"][self.row]:
            raise KeyError(key)
        return InfoRow(values, self.row) if isinstance(values, Mapping) else values[self.row]

    def __iter__(self) -> Iterator[str]:
        return (key for key in self.infos if not key.startswith("_") and key in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)
