"""Pickling the state of an environment, and putting it back into one that was made alike."""

import copyreg
import io
import pickle
import random
from collections.abc import Iterator
from typing import Any

import cloudpickle
import gymnasium
import numpy as np
from gymnasium.utils import EzPickle
from gymnasium.vector import SyncVectorEnv, VectorWrapper


def layers_of(env: Any) -> Iterator[Any]:
    """The environment, and all that it wraps or steps."""
    yield env
    if isinstance(env, gymnasium.Wrapper | VectorWrapper):
        yield from layers_of(env.env)
    elif isinstance(env, SyncVectorEnv):
        for single in env.envs:
            yield from layers_of(single)


def kept_in_place(layers: list[Any]) -> list[Any]:
    """What a pickle refers to, and does not copy: the layers themselves, and the two global generators."""
    return [vars(random)["_inst"], vars(np.random.mtrand)["_rand"], *layers]


def refuse_ez_pickle(value: Any) -> None:
    if isinstance(value, EzPickle) and type(value).__getstate__ is EzPickle.__getstate__:
        raise TypeError("EzPickle keeps the constructor's arguments, and none of the state")


def state_of(layer: Any) -> Any:
    refuse_ez_pickle(layer)
    constructor, _, state, *_ = layer.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
    if constructor is not vars(copyreg)["__newobj__"]:
        raise TypeError("its state may be in the arguments of its constructor")
    return state


class StatePickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, layers: list[Any]) -> None:
        super().__init__(file)
        self.places = {id(value): place for place, value in enumerate(kept_in_place(layers))}

    def persistent_id(self, value: Any) -> int | None:
        return self.places.get(id(value))

    def reducer_override(self, value: Any) -> Any:
        refuse_ez_pickle(value)
        return super().reducer_override(value)


class StateUnpickler(pickle.Unpickler):
    def __init__(self, data: bytes, layers: list[Any]) -> None:
        super().__init__(io.BytesIO(data))
        self.kept = kept_in_place(layers)

    def persistent_load(self, place: int) -> Any:
        return self.kept[place]


def pickled(env: Any, extra: Any = None) -> bytes:
    """A byte that says whether some layer chose what to leave out, and the pickle. It is empty if there can be none."""
    layers = list(layers_of(env))
    usual = getattr(object, "__getstate__", None)
    is_selective = any(getattr(type(layer), "__getstate__", None) is not usual for layer in layers)
    file = io.BytesIO()
    try:
        StatePickler(file, layers).dump(([(type(layer).__name__, state_of(layer)) for layer in layers], extra))
    except Exception:
        return b""
    return bytes([is_selective]) + file.getvalue()


def unpickle_into(env: Any, data: bytes) -> Any:
    """Gives each layer its state, and gives back the `extra`."""
    layers = list(layers_of(env))
    states, extra = StateUnpickler(data, layers).load()
    if [name for name, _ in states] != [type(layer).__name__ for layer in layers]:
        raise TypeError("the pickle is of other layers")
    for layer, (_, state) in zip(layers, states, strict=True):
        if hasattr(type(layer), "__setstate__"):
            layer.__setstate__(state)
        else:
            vars(layer).update(state or {})
    return extra
