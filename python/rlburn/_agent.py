"""A trained agent, which acts as Stable-Baselines3's do."""

import json
import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from . import _native
from ._worker.layout import Array, Layout, Leaf
from ._worker.spaces import MASK

PathLike: TypeAlias = str | os.PathLike[str]


@dataclass
class State:
    """What an agent remembers of each environment. `predict` changes it in place."""

    actor: _native.Actor
    # `[N, frames × size]` for each leaf of the observation, the oldest frame first.
    stacks: list[Array]


class Agent:
    """Saved weights, from `load`, `train` or `resume`. `path` is where they were read."""

    def __init__(self, actor: _native.Actor, path: Path) -> None:
        self.path = path
        self._actor = actor
        fields = json.loads(actor.layout())
        self._layout = Layout.from_json(fields)
        self._frames: int = fields["frame_stack"]
        self._has_state = self._frames > 1 or actor.remembers()

    def __repr__(self) -> str:
        return f"<rlburn.Agent from {self.path}>"

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: npt.ArrayLike | None = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        """Gives the action for one observation, or the actions for a batch, and the state to pass to the next call.

        Args:
            observation: As the environment, or a vector environment, gives it.
            state: What the last call gave. It is None unless the agent is recurrent, or stacks frames.
            episode_start: Whether each environment has just been reset, so that its state is cleared.
            deterministic: Whether to take the best action, and not explore as at the end of training.
            action_masks: Which actions are legal, for an agent that was trained with masks. By default, all.
        """
        frames, is_batch = self._encode(observation)
        rows = len(frames[0])
        first = np.broadcast_to(np.asarray(episode_start if state is not None else True, bool), rows)
        actor, arrays = self._actor, frames
        if self._has_state:
            state = self._advanced(state, frames, first)
            actor, arrays = state.actor, state.stacks
        if self._layout.mask == "observation" and action_masks is None:
            action_masks = observation.get(MASK)
        arrays = [*arrays, *self._masks(action_masks, rows)]
        actions = actor.act([array.tobytes() for array in arrays], first.tolist(), bool(deterministic))
        return self._layout.decode_actions(actions, rows if is_batch else None), state

    def _encode(self, observation: Any) -> tuple[list[Array], bool]:
        """`[N, size]` for each leaf, and whether the observation was a batch."""
        leaves = self._layout.observation
        parts = [in_order_of(leaf, leaf.pick(observation)) for leaf in leaves]
        is_batch = parts[0].ndim > len(leaves[0].shape)
        frames = [leaf.encode(part if is_batch else part[None]) for leaf, part in zip(leaves, parts, strict=True)]
        return frames, is_batch

    def _advanced(self, state: Any, frames: list[Array], first: Array) -> State:
        if state is None:
            return State(self._actor.copy(), [np.tile(frame, self._frames) for frame in frames])
        if not isinstance(state, State) or len(state.stacks[0]) != len(first):
            raise ValueError("`state` must be what `predict` last gave, for as many observations")
        for index, frame in enumerate(frames):
            shifted = np.concatenate([state.stacks[index][:, frame.shape[1] :], frame], axis=1)
            state.stacks[index] = np.where(first[:, None], np.tile(frame, self._frames), shifted)
        return state

    def _masks(self, action_masks: Any, rows: int) -> list[Array]:
        if action_masks is None:
            return []
        if self._layout.mask is None:
            raise ValueError("this agent was trained without action masks, and takes none")
        # A vector environment's `call` gives a tuple with the mask of each.
        is_of_each = isinstance(action_masks, tuple) and np.shape(action_masks[0]) == (self._layout.choices,)
        return [self._layout.encode_masks(list(action_masks) if is_of_each else action_masks, rows)]


def in_order_of(leaf: Leaf, part: Array) -> Array:
    """Puts back the channels of an image that a wrapper, such as `VecTransposeImage`, has put first."""
    sides = list(part.shape[-3:])
    is_transposed = leaf.axes == [2, 0, 1] and leaf.shape != sides == [leaf.shape[axis] for axis in leaf.axes]
    return np.moveaxis(part, -3, -1) if is_transposed else part


def load(path: PathLike, *, device: str = "cpu", seed: int = 0) -> Agent:
    """The agent with the latest weights of a run's folder, of a file, or of a Stable-Baselines3 archive.

    `seed` decides its random actions. No environment is made, and nothing in the file is imported or run.
    """
    actor, problems = _native.Actor.load(path, device, seed)
    for problem in problems:
        warnings.warn(problem.removeprefix("warning: "), stacklevel=2)
    return Agent(actor, Path(path).absolute())
