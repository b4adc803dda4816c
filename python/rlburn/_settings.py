"""From Python's values to settings."""

import json
import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

Settings = Mapping[str, Any]


def assignments(arguments: Settings, settings: Settings | None) -> list[str]:
    """Each `table.key=value`. Those of `arguments` that are not None come first, and `settings` win over them."""
    given = {name: value for name, value in arguments.items() if value is not None}
    return [f"{name}={as_toml(name, value)}" for name, value in [*given.items(), *by_name(settings or {})]]


def by_name(settings: Settings) -> Iterator[tuple[str, Any]]:
    """`{"algo": {"n_step": 3}}` is `{"algo.n_step": 3}`."""
    for name, value in settings.items():
        if isinstance(value, Mapping) and "." not in name:
            yield from ((f"{name}.{key}", inner) for key, inner in value.items())
        else:
            yield name, value


def as_toml(name: str, value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, bool | str):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, int):
        return str(int(value))
    if isinstance(value, float):
        return repr(float(value))
    if isinstance(value, list | tuple):
        return "[" + ", ".join(as_toml(name, item) for item in value) + "]"
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return "{" + ", ".join(f"{as_toml(name, key)} = {as_toml(name, item)}" for key, item in value.items()) + "}"
    kinds = "numbers, booleans, strings, and lists and dictionaries of them"
    raise TypeError(f"setting `{name}` cannot hold {value!r:.80}: settings are {kinds}")
