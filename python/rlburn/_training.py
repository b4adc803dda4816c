"""Training, resuming and evaluating."""

import statistics
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np

from . import _native
from ._agent import Agent, PathLike, load
from ._environments import Env, EnvLike, handed_over
from ._settings import Settings, assignments
from ._signals import deferring_ctrl_c

MAX_THREADS = 1024

Row = dict[str, float]
Callback = Callable[[Row], object]


@dataclass(frozen=True)
class Evaluation:
    """What some whole episodes scored."""

    scores: list[float]
    lengths: list[int]
    # How many of them a step limit cut off.
    truncated: int
    # The mean of each of the environment's metrics.
    metrics: dict[str, float]

    @property
    def score_mean(self) -> float:
        return statistics.fmean(self.scores)

    @property
    def score_std(self) -> float:
        return statistics.pstdev(self.scores)


def train(
    preset: PathLike,
    env: "EnvLike | None" = None,
    *,
    steps: float | None = None,
    seed: int | None = None,
    out: PathLike | None = None,
    settings: Settings | None = None,
    callback: Callback | None = None,
    device: str = "cpu",
    threads: int | None = None,
    verbose: bool = True,
) -> Agent:
    """Trains a new run, and gives its agent. Ctrl-C saves a checkpoint, and raises KeyboardInterrupt.

    Args:
        preset: The name of a preset, such as "ppo" or "dqn", or a TOML file of settings.
        env: An id, a function that makes an environment, or a (vector) environment. By default, the preset's.
        steps: Environment steps in all.
        seed: The root of every random stream, the environments' too.
        out: The run's folder. By default, a new one under `runs`.
        settings: Further settings, such as `{"sampler.envs": 8}`.
        callback: Is given each row of the log, with its "steps". If it returns False, the run saves and stops.
        device: "cpu" or, in a wheel that was built for it, "cuda".
        threads: By default, one for each core.
        verbose: Whether progress is shown on standard error.
    """
    changes = assignments({"run.steps": steps, "run.seed": seed}, settings)
    with calling(env, changes, callback, device, threads, verbose) as (experiment, options):
        folder = experiment.train(preset, out, options)
    return load(folder, device=device)


def resume(
    folder: PathLike,
    env: "EnvLike | None" = None,
    *,
    steps: float | None = None,
    settings: Settings | None = None,
    callback: Callback | None = None,
    device: str = "cpu",
    threads: int | None = None,
    verbose: bool = True,
) -> Agent:
    """Goes on with the run in `folder` from its newest checkpoint, and gives its agent. More `steps` extend it.

    `env` is needed only if the run was given an environment itself, and not an id or a function. `settings` may change
    only what decides no result, such as "sampler.workers". The rest is as in `train`.
    """
    changes = assignments({"run.steps": steps}, settings)
    with calling(env, changes, callback, device, threads, verbose) as (experiment, options):
        experiment.resume(folder, options)
    return load(folder, device=device)


def evaluate(
    agent: Agent | PathLike,
    env: "EnvLike | None" = None,
    *,
    episodes: int | None = None,
    seed: int = 0,
    settings: Settings | None = None,
    device: str = "cpu",
    threads: int | None = None,
) -> Evaluation:
    """Scores the weights of an agent's run, of a run's folder or of a file, on 100 fresh episodes, or 20 on Atari.

    By default, `env` is the one that they were trained in.
    """
    changes = assignments({"eval.episodes": episodes, "run.seed": seed}, settings)
    with calling(env, changes, None, device, threads, verbose=False) as (experiment, options):
        return Evaluation(**experiment.evaluate(agent.path if isinstance(agent, Agent) else agent, options))


@dataclass
class Options:
    """What `experiment.rs` reads."""

    env: Env
    assignments: list[str]
    device: str
    threads: int
    verbose: bool
    on_row: Callable[[Row], bool] | None
    warn: Callable[[str], None]
    python: str = sys.executable


@contextmanager
def calling(
    env: "EnvLike | None",
    changes: list[str],
    callback: Callback | None,
    device: str,
    threads: int | None,
    verbose: bool,
) -> Iterator[tuple[_native.Experiment, Options]]:
    if threads is not None and not 1 <= threads <= MAX_THREADS:
        raise ValueError(f"`threads` must be from 1 to {MAX_THREADS}, but is {threads}")
    if callback is not None and not callable(callback):
        raise TypeError(f"`callback` must be a function of one row, but is a {type(callback).__name__}")
    experiment = _native.Experiment()
    on_row = None if callback is None else partial(goes_on, callback)
    warn = partial(warnings.warn, stacklevel=2)
    with handed_over(env) as handed, deferring_ctrl_c(experiment.stop):
        yield experiment, Options(handed, changes, device, threads or 0, verbose, on_row, warn)


def goes_on(callback: Callback, row: Row) -> bool:
    answer = callback(row)
    return not (isinstance(answer, bool | np.bool_) and not answer)
