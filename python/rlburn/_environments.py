"""From what a user gives as `env` to what rlburn can step."""

import os
import pickle
import site
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeAlias

import cloudpickle
import gymnasium
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv

from . import _native
from ._signals import shielded_from_ctrl_c
from ._vector import Vector
from ._worker.server import Server

Single: TypeAlias = gymnasium.Env[Any, Any]
EnvLike: TypeAlias = "str | Callable[..., Single] | Single | VectorEnv[Any, Any, Any]"


@dataclass
class Env:
    """At most one of these is set."""

    id: str | None = None
    # A pickled function, for worker processes.
    function: bytes | None = None
    # Gives a new server of a vector environment in this process.
    serve: Callable[[], Server] | None = None


@contextmanager
def handed_over(env: "EnvLike | None") -> Iterator[Env]:
    """What stands for `env` during one call."""
    if env is None:
        yield Env()
    elif isinstance(env, str):
        yield from_id(env)
    elif hasattr(env, "single_observation_space") or isinstance(env, gymnasium.Env):
        vector = as_vector(env)
        with shielded_from_ctrl_c(vector):
            yield Env(serve=partial(Server, partial(Vector, vector)))
    elif callable(env):
        yield from_function(env)
    else:
        kinds = "an id, a function that makes an environment, or a Gymnasium or EnvPool (vector) environment"
        raise TypeError(f"`env` must be {kinds}, but is a {type(env).__name__}")


def as_vector(env: Any) -> Any:
    if hasattr(env, "single_observation_space"):
        return env
    return SyncVectorEnv([lambda: env], autoreset_mode=AutoresetMode.DISABLED)


def from_id(name: str) -> Env:
    """An id that Gymnasium knows is Gymnasium's, with `gym:` or without, unless it is also one of rlburn's games."""
    bare = name.removeprefix("gym:")
    spec = gymnasium.registry.get(bare)
    if _native.is_built_in(name) and (spec is None or str(spec.entry_point).startswith("ale_py.")):
        return Env(id=name)
    if spec is not None and repr(spec) != stock_spec(bare):
        # It was registered in this process, of which a worker knows nothing.
        return from_function(partial(gymnasium.make, spec))
    is_gymnasiums = spec is not None or ":" in bare or "-v" in bare
    return Env(id=f"gym:{bare}" if is_gymnasiums else name)


@cache
def stock_spec(name: str) -> str:
    """What is registered under `name` in a Python that has imported nothing but Gymnasium."""
    program = "import sys; del sys.path[0]; import gymnasium; print(repr(gymnasium.registry.get(sys.argv[1])))"
    output = subprocess.run([sys.executable, "-c", program, name], capture_output=True, text=True, check=False).stdout
    return output.strip().rpartition("\n")[2]


def from_function(function: Callable[..., Any]) -> Env:
    try:
        pickled = cloudpickle.dumps(function)
    except Exception as error:
        cure = "have it make all that it needs, or give an environment itself, which then runs in this process"
        raise TypeError(f"the function cannot be pickled for worker processes ({error}): {cure}") from error
    # The run may be resumed by another Python, which must keep to its own packages.
    installed = tuple(os.path.join(prefix, "lib") for prefix in (sys.prefix, sys.base_prefix, site.getuserbase()))
    folders = [os.path.abspath(folder) for folder in sys.path if not str(folder).startswith(installed)]
    return Env(function=pickle.dumps((folders, pickled)))
