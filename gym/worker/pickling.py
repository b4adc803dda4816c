"""Pickling an environment, where that keeps its state."""

import io
from typing import Any

import cloudpickle
import gymnasium
from gymnasium.utils import EzPickle

HOOKS = ["__getstate__", "__reduce__", "__reduce_ex__"]


class StatePickler(cloudpickle.Pickler):
    # Whether some environment chose for itself what is pickled, and so may have left something out.
    is_selective = False

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, EzPickle) and type(value).__getstate__ is EzPickle.__getstate__:
            raise TypeError("EzPickle keeps the constructor's arguments, and none of the state")
        if isinstance(value, gymnasium.Env):
            self.is_selective |= any(
                getattr(type(value), hook, None) is not getattr(object, hook, None) for hook in HOOKS
            )
        return super().reducer_override(value)


def pickled(state: Any) -> bytes:
    """A byte that says whether the pickle is selective, and the pickle. It is empty if there can be none."""
    file = io.BytesIO()
    pickler = StatePickler(file)
    try:
        pickler.dump(state)
    except Exception:
        return b""
    return bytes([pickler.is_selective]) + file.getvalue()
