"""What an environment gave, as the bytes that `record.rs` reads."""

import math
import struct
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .errors import Mistake
from .layout import Layout
from .spaces import MASK

METHOD = "action_masks"
OUTCOME = struct.Struct("<f??")

Info = Mapping[str, Any]


def find_mask(observation: Any, info: Info, has_method: bool) -> str | None:
    """Where an environment keeps its action mask, by what a reset gave."""
    if isinstance(observation, Mapping) and MASK in observation:
        return "observation"
    if MASK in info:
        return "info"
    return "method" if has_method else None


class Recorder:
    def __init__(self, layout: Layout, metrics: list[str], wants_mask: bool) -> None:
        self.layout = layout
        self.metrics = metrics
        self.wants_mask = wants_mask

    def step(self, outcome: tuple[Any, Any, Any], observation: Any, info: Info, masks: Callable[[], Any]) -> bytes:
        """The reward, the two flags, each metric, and then what is `shown`."""
        reward, terminated, truncated = outcome
        try:
            record = OUTCOME.pack(np.asarray(reward, np.float32).item(), terminated, truncated)
        except (TypeError, ValueError):
            raise Mistake(f"a step must give one reward and two flags, but gave {outcome}") from None
        if self.metrics:
            record += np.array([metric(info, name) for name in self.metrics], np.float32).tobytes()
        return record + self.shown(observation, info, masks, has_ended=bool(terminated or truncated))

    def shown(self, observation: Any, info: Info, masks: Callable[[], Any], has_ended: bool = False) -> bytes:
        """Each leaf of the observation, and then any action mask. `masks` calls the environment's method."""
        record = b"".join([leaf.encode(leaf.pick(observation)[None]).tobytes() for leaf in self.layout.observation])
        if self.layout.mask is None:
            if self.wants_mask and MASK in info and self.layout.choices:
                cure = "give it there too, or set `env.action_mask` to false"
                raise Mistake(f"`{MASK}` is in the info of a step, but not in that of a reset: {cure}")
            return record
        holder = observation if self.layout.mask == "observation" else info
        return record + self.mask(masks() if self.layout.mask == "method" else holder.get(MASK), has_ended)

    def mask(self, flags: Any, has_ended: bool) -> bytes:
        """An episode's last observation needs no mask, and its mask no legal action."""
        choices = self.layout.choices
        if flags is None:
            if not has_ended:
                raise Mistake(f"it gave an `{MASK}` at first, but has none now")
            return bytes([1]) * choices
        legal = self.layout.encode_masks(flags, rows=1)
        return bytes([1]) * choices if has_ended and not legal.any() else legal.tobytes()


def metric(info: Info, name: str) -> float:
    """The number under a key, or under a path of keys with dots between. NaN stands for none."""
    value: Any = info
    for key in [name] if name in info else name.split("."):
        value = value.get(key) if isinstance(value, Mapping) else None
    if value is None:
        return math.nan
    number = np.asarray(value)
    if number.size != 1 or number.dtype.kind not in "buif":
        raise Mistake(f"`env.metrics` names `{name}`, but that is no number in the info: {value!r:.80}")
    return float(number.item())
