"""From an id, or a pickled function, to an environment."""

import importlib
import os
import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium
from gymnasium import error as gymnasium_error
from gymnasium.envs.registration import load_env_creator

from .errors import Mistake, describe
from .streams import GlobalStreams

Env = gymnasium.Env[Any, Any]


@dataclass
class Request:
    """What rlburn asks for, as `protocol.rs` writes it."""

    # `ID` or `module:ID`, unless there is a function.
    id: str | None
    kwargs: dict[str, Any]
    metrics: list[str]
    action_mask: bool
    # Whether the environments are to be filmed.
    renders: bool
    # What the first environment was found to have, once that is known.
    layout: dict[str, Any] | None
    # A pickle of two things: folders to import from, and the function's own pickle.
    function: bytes


def make(request: Request, streams: GlobalStreams) -> Env:
    """Makes one environment with its own `streams`. Where the user can mend a failure, it says how."""
    try:
        # What a module samples as it is imported must be the same in every worker.
        GlobalStreams(0).install()
        function = maker(request)
        streams.install()
        env = function(**request.kwargs)
    except ModuleNotFoundError as error:
        places = "install it there, or put its folder on PYTHONPATH"
        raise Mistake(f"{sys.executable} has no module `{error.name}`: {places}\n{describe(error)}") from None
    except gymnasium_error.DependencyNotInstalled as error:
        raise Mistake(f"a package is missing from {sys.executable}: {error}") from None
    except gymnasium_error.UnregisteredEnv as error:
        hint = "" if ":" in (request.id or ":") else " If a module registers it, name that too: gym:MODULE:ID"
        raise Mistake(f"{error}{hint}") from None
    except gymnasium_error.Error as error:
        raise Mistake(str(error)) from None
    except TypeError as error:
        if "argument" not in str(error):
            raise
        raise Mistake(f"it cannot be made with `env.kwargs` = {request.kwargs}. {describe(error)}") from None
    if hasattr(env, "num_envs"):
        raise Mistake("the function makes a vector environment: give that itself, and not a function")
    if not isinstance(env, gymnasium.Env):
        raise Mistake(f"the function must return a gymnasium.Env, but returned {env!r:.80}")
    return env


def maker(request: Request) -> Callable[..., Any]:
    if request.id is None:
        folders, pickled = pickle.loads(request.function)
        import_from(folders)
        function: Callable[..., Any] = pickle.loads(pickled)
        return function
    module, _, name = request.id.rpartition(":")
    if module:
        import_from([os.getcwd()])
        importlib.import_module(module)
    entry_point = getattr(gymnasium.registry.get(name), "entry_point", None)
    if isinstance(entry_point, str):
        load_env_creator(entry_point)
    make_with_id = partial(gymnasium.make, name)
    return partial(make_with_id, render_mode="rgb_array") if request.renders else make_with_id


def import_from(folders: list[str]) -> None:
    sys.path[:0] = [folder for folder in folders if folder not in sys.path]


def name_of(env: Any) -> str:
    """Its id, if it has one, and else the name of its class."""
    core = env.unwrapped
    return str(getattr(getattr(core, "spec", None), "id", None) or type(core).__name__)
