"""From Gymnasium's spaces to a layout."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from .errors import Mistake
from .layout import Array, Layout, Leaf

MASK = "action_mask"
MAX_ELEMENTS = 1 << 24

Path = list[str | int]


def layout_of(observation_space: Space[Any], action_space: Space[Any], mask: str | None) -> Layout:
    """The main observation is the first image or, if there is none, the first leaf."""
    observation = [observation_leaf(*found) for found in leaves(observation_space, "observation_space", [])]
    observation = [leaf for leaf in observation if leaf.path != [MASK]]
    action = [action_leaf(*found) for found in leaves(action_space, "action_space", [])]
    if not observation:
        raise Mistake("its observation_space holds nothing but an action mask")
    if len({leaf.kind == "vector" for leaf in action}) > 1:
        raise Mistake(f"its action_space mixes Box with choices, which no algorithm here takes: {action_space}")
    main = next((leaf for leaf in observation if leaf.kind == "image"), observation[0])
    return Layout([main, *(leaf for leaf in observation if leaf is not main)], action, mask)


def leaves(space: Space[Any], owner: str, path: Path) -> Iterator[tuple[Space[Any], Path]]:
    name = owner + "".join(f"[{key!r}]" for key in path)
    if isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        if not 0 < np.prod(space.shape or 1) <= MAX_ELEMENTS:
            raise Mistake(f"its {name} has the shape {space.shape}, but must have 1 to {MAX_ELEMENTS} elements")
        yield space, path
    elif isinstance(space, spaces.Dict | spaces.Tuple):
        if len(space) == 0:
            raise Mistake(f"its {name} is an empty {type(space).__name__}")
        if isinstance(space, spaces.Dict) and not all(isinstance(key, str) for key in space.spaces):
            raise Mistake(f"its {name} is a Dict whose keys are not all strings")
        members = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        for key, member in members:
            yield from leaves(member, owner, [*path, key])
    else:
        kind = f"{type(space).__name__} (from {type(space).__module__})"
        supported = "Gymnasium's Box, Discrete, MultiDiscrete, MultiBinary, Dict and Tuple"
        raise Mistake(f"its {name} is a {kind}, but only {supported} are supported")


def plain_leaf(space: Space[Any], path: Path) -> Leaf:
    leaf = Leaf(path, "vector", [int(side) for side in space.shape or ()], str(space.dtype))
    if isinstance(space, spaces.Discrete):
        return replace(leaf, kind="discrete", starts=[int(space.start)], counts=[int(space.n)])
    if isinstance(space, spaces.MultiDiscrete):
        return replace(
            leaf, kind="multi_discrete", starts=space.start.ravel().tolist(), counts=space.nvec.ravel().tolist()
        )
    if isinstance(space, spaces.MultiBinary):
        return replace(leaf, kind="multi_binary", counts=[2] * leaf.size)
    return leaf


def observation_leaf(space: Space[Any], path: Path) -> Leaf:
    leaf = plain_leaf(space, path)
    if not is_image(space):
        return leaf
    axes = list(range(len(leaf.shape)))
    # The channels are on the shortest side, as Stable-Baselines3 reckons.
    if len(axes) > 2 and leaf.shape[-3] > min(leaf.shape[-2:]):
        axes.insert(-2, axes.pop())
    return replace(leaf, kind="image", axes=axes)


def is_image(space: Space[Any]) -> bool:
    if not isinstance(space, spaces.Box) or space.dtype != np.uint8 or not 2 <= len(space.shape) <= 4:
        return False
    return bool((space.low == 0).all() and (space.high == 255).all())


def action_leaf(space: Space[Any], path: Path) -> Leaf:
    leaf = plain_leaf(space, path)
    return replace(leaf, low=finite(space.low), high=finite(space.high)) if isinstance(space, spaces.Box) else leaf


def finite(bounds: Array) -> list[float | None]:
    return [float(bound) if np.isfinite(bound) else None for bound in bounds.ravel()]
