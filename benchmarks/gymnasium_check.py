#!/usr/bin/env python3
"""Play every Atari game at random in rlburn, repeat the actions in Gymnasium, and compare every step.

It needs gymnasium, ale-py and OpenCV, and fails if an action set, a frame, a reward, a count of lives or a game's end
differs. Sticky actions and idle frames at the start are off, since the two sample them from different generators.
"""

import argparse
import subprocess
import sys
from collections import Counter
from typing import Any

import ale_py
import gymnasium
import numpy as np
from gymnasium.wrappers import AtariPreprocessing

from project import ROOT

RANDOM_PLAY = ("cargo", "run", "--quiet", "--release", "--package=rlburn-atari", "--example=random_play", "--")
RESET = -1
MIN_STEPS = 2000
RECORD = np.dtype(
    [("action", "<i8"), ("reward", "<f4"), ("lives", "<i4"), ("game_over", "?"), ("frame", "u1", (84, 84))]
)


def play_rlburn(game: str, steps: list[int]) -> tuple[list[str], np.ndarray]:
    """Give the names of the actions, and a record for each reset and step. Short games go on to MIN_STEPS in all."""
    output = subprocess.check_output([*RANDOM_PLAY, game, *map(str, steps)], cwd=ROOT)
    names = output.split(b"\n", 1)[0]
    records = np.frombuffer(output, RECORD, offset=len(names) + 1)
    missing = MIN_STEPS - np.count_nonzero(records["action"] != RESET)
    return play_rlburn(game, [*steps, int(missing)]) if missing > 0 else (names.decode().split(), records)


def compare(spec: Any, steps: list[int]) -> Counter[str]:
    """Count the steps and ends of one game, and each kind of difference under a name that ends in `differ`."""
    action_names, records = play_rlburn(spec.kwargs["game"], steps)
    env: Any = AtariPreprocessing(gymnasium.make(spec, frameskip=1, repeat_action_probability=0.0), noop_max=0)
    counts = Counter({"action sets differ": int(action_names != env.unwrapped.get_action_meanings())})
    lives = 0
    for record in records:
        if record["action"] == RESET:
            frame, info = env.reset()
            reward = 0.0
            game_over = False
        else:
            frame, reward, game_over, _, info = env.step(record["action"])
            counts["steps"] += 1
            counts["ends"] += game_over
            counts["falls to 0 lives in play"] += lives > 0 and info["lives"] == 0 and not game_over
        lives = info["lives"]
        # When a game ends, the wrapper leaves its loop before it has read the last screens, and repeats older ones.
        counts["frames differ"] += not game_over and not np.array_equal(frame, record["frame"])
        counts["rewards differ"] += int(reward != record["reward"])
        counts["lives differ"] += int(lives != record["lives"])
        counts["ends differ"] += int(game_over != record["game_over"])
    return +counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", help="such as space_invaders (default: all)")
    limits = f"the limit for each game in a row; more games follow until there are {MIN_STEPS} steps"
    parser.add_argument("--steps", type=int, nargs="+", default=[5000, 300], help=limits)
    arguments = parser.parse_args()

    gymnasium.register_envs(ale_py)
    specs = {spec.kwargs["game"]: spec for spec in gymnasium.registry.values() if spec.namespace == "ALE"}
    games = arguments.games or list(specs)
    totals: Counter[str] = Counter()
    for game in games:
        counts = compare(specs[game], arguments.steps)
        print(game, dict(counts), flush=True)
        totals += counts
    print(len(games), "games", dict(totals))
    sys.exit(any(name.endswith("differ") for name in totals))


if __name__ == "__main__":
    main()
