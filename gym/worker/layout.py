"""How an environment's observations and actions correspond to rlburn's flat arrays. Weights record it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import getitem
from typing import Any

import numpy as np
import numpy.typing as npt

from .errors import Mistake

Array = npt.NDArray[Any]


@dataclass
class Leaf:
    """A space that is neither a Dict nor a Tuple."""

    # The keys and indices that lead to it.
    path: list[str | int]
    # One of vector, image, discrete, multi_discrete and multi_binary.
    kind: str
    shape: list[int]
    dtype: str
    # Of an image: the order of its axes that puts channels before rows.
    axes: list[int] = field(default_factory=list)
    # Of each element of a choice: its lowest value, and the number of its values.
    starts: list[int] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)
    # Of each element of a vector that is an action: its bounds, where they are finite.
    low: list[float | None] = field(default_factory=list)
    high: list[float | None] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.size = math.prod(self.shape)
        self.offsets = np.array(self.starts or 0, np.int64)
        self.bounds = np.array(self.low, np.float64), np.array(self.high, np.float64)

    @property
    def name(self) -> str:
        return "observation" + "".join(f"[{key!r}]" for key in self.path)

    def pick(self, observation: Any) -> Array:
        """Its part of an observation, or of a batch of them."""
        try:
            for key in self.path:
                observation = observation[key]
            return np.asarray(observation)
        except (LookupError, TypeError, ValueError) as error:
            raise Mistake(f"{self.name} is missing, or is no array ({error!r})") from None

    def encode(self, values: Array) -> Array:
        """From `[N, *shape]` to `[N, size]` of uint8, float32 or int64."""
        if values.ndim == 0 or len(values) == 0:
            raise Mistake(f"{self.name} is not a batch of one or more")
        rows = len(values)
        is_image = self.kind == "image"
        if values.size != rows * self.size or (is_image and list(values.shape[1:]) != self.shape):
            raise Mistake(f"{self.name} has the shape {values.shape[1:]}, but its space has {tuple(self.shape)}")
        if values.dtype.kind not in ("ui" if is_image else "buif"):
            raise Mistake(f"{self.name} holds {values.dtype} values, but its space holds {self.dtype}")
        if is_image:
            return values.transpose(0, *(axis + 1 for axis in self.axes)).astype(np.uint8).reshape(rows, -1)
        if self.kind == "vector":
            return values.astype(np.float32).reshape(rows, -1)
        return values.astype(np.int64).reshape(rows, -1) - self.offsets

    def decode(self, values: Array) -> Array:
        """From `[N, size]` to `[N, *shape]`, within the space."""
        if self.kind != "vector":
            values = values + self.offsets
        elif np.dtype(self.dtype).kind == "f":
            # As float32, a bound may lie just outside a space of float64.
            values = values.clip(*self.bounds)
        else:
            values = values.round()
        return values.astype(self.dtype).reshape(-1, *self.shape)


@dataclass
class Layout:
    """The leaves of an environment's spaces."""

    # The main observation comes first.
    observation: list[Leaf]
    action: list[Leaf]
    # Where the action mask is, if there is one: in the `observation`, in the `info`, or behind a `method`.
    mask: str | None

    @staticmethod
    def from_json(fields: dict[str, Any]) -> "Layout":
        observation = [Leaf(**leaf) for leaf in fields["observation"]]
        return Layout(observation, [Leaf(**leaf) for leaf in fields["action"]], fields["mask"])

    @cached_property
    def choices(self) -> int:
        """The entries of an action mask."""
        return sum(sum(leaf.counts) for leaf in self.action)

    def encode_masks(self, masks: Any, rows: int) -> Array:
        """`[rows, choices]`, from such an array, or from tuples and dicts that have the mask of each element."""
        try:
            if isinstance(masks, Mapping):
                masks = tuple(reduce(getitem, leaf.path, masks) for leaf in self.action)
            legal = side_by_side(masks, rows)
        except (LookupError, TypeError, ValueError) as error:
            raise Mistake(f"the action mask does not fit the actions ({error!r})") from None
        if legal.shape[1] != self.choices:
            raise Mistake(f"the action mask has {legal.shape[1]} entries, but the actions have {self.choices} choices")
        return legal

    def decode_actions(self, data: bytes, rows: int | None = None) -> Any:
        """One action or, with `rows`, a batch of them, as the environment takes it."""
        dtype = np.float32 if self.action[0].kind == "vector" else np.int64
        values = np.frombuffer(data, dtype).reshape(rows or 1, -1)
        parts = []
        for leaf in self.action:
            part = leaf.decode(values[:, : leaf.size])
            parts.append((leaf.path, part if rows else part[0]))
            values = values[:, leaf.size :]
        return nested(parts)


def side_by_side(masks: Any, rows: int) -> Array:
    if isinstance(masks, tuple):
        return np.concatenate([side_by_side(part, rows) for part in masks], axis=1)
    return np.asarray(masks, bool).reshape(rows, -1)


def nested(parts: Sequence[tuple[list[str | int], Any]]) -> Any:
    """The dicts and tuples that have each value at its path."""
    first_path, first_value = parts[0]
    if not first_path:
        return first_value
    groups: dict[str | int, list[tuple[list[str | int], Any]]] = {}
    for (key, *rest), value in parts:
        groups.setdefault(key, []).append((rest, value))
    members = {key: nested(group) for key, group in groups.items()}
    return members if isinstance(first_path[0], str) else tuple(members.values())
