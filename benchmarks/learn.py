#!/usr/bin/env python3
"""Train presets to the end on several seeds, and check the median of their final scores. It fails if one is off."""

import argparse
import sys
from math import inf
from pathlib import Path
from statistics import median

from project import build, json_of

HIDDEN = "--set env.hide_velocities=true"
# For each case: what `rlburn train` is given, and the bounds of its median score.
CASES: dict[str, tuple[str, float, float]] = {
    "cartpole-dqn": ("cartpole-dqn", 475, inf),
    "acrobot-dqn": ("acrobot-dqn", -100, inf),
    "mountaincar-dqn": ("mountaincar-dqn", -130, inf),
    "cartpole-c51": ("cartpole-c51", 475, inf),
    "cartpole-r2d1": ("cartpole-r2d1", 475, inf),
    "hidden-r2d1": (f"cartpole-r2d1 {HIDDEN}", 300, inf),
    "hidden-dqn": (f"cartpole-dqn {HIDDEN}", -inf, 100),
    **{f"cartpole-{name}": (f"cartpole-{name}", 475, inf) for name in ("averaged-dqn", "sql", "maxsqn", "sac-v")},
    "cartpole-gumbel": ("cartpole-sac-v --set agent.gumbel=true", 475, inf),
    "pendulum-sac-v": ("pendulum-sac-v", -200, inf),
    **{
        f"{env}-{name}": (f"{env}-{name}", least, inf)
        for env, least in (("cartpole", 400), ("pendulum", -600), ("fourrooms", 0.95))
        for name in ("oc", "ioc")
    },
    **{f"cartpole-{name}": (f"cartpole-{name}", 475, inf) for name in ("a3c", "a2c", "ppo", "pqn")},
    "pendulum-ppo": ("pendulum-ppo", -250, inf),
    "cartpole-ppo-lstm": ("cartpole-ppo-lstm", 475, inf),
    **{
        f"pendulum-{name}": (f"{name} --env pendulum --steps 15000", -200, inf)
        for name in ("sac", "tqc", "td3", "ddpg")
    },
    # These need a Python with `gymnasium[box2d,mujoco]`, in RLBURN_PYTHON or on the path.
    "lunarlander-ppo": ("lunarlander-ppo", 200, inf),
    **{f"taxi-{name}": (f"taxi-{name}", 7, inf) for name in ("dqn", "ppo")},
    **{f"gym-cartpole-{name}": (f"cartpole-{name} --env gym:CartPole-v1", 475, inf) for name in ("dqn", "ppo")},
    "mujoco-sac": ("mujoco-sac", 5000, inf),
    "mujoco-td3": ("mujoco-td3", 4000, inf),
    "doorkey-ceer": ("doorkey-ceer", 0.8, inf),
    "minatar-dqn": ("minatar-dqn", 8, inf),
    "pong-ppo": ("atari-ppo", 0, inf),
    "pong-pqn": ("atari-pqn", 0, inf),
    "pong": ("pong", 18, inf),
    "assault-drq": ("atari-drq --env atari:assault", 499, inf),
    "freeway-der": ("atari-der --env atari:freeway", 20, inf),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2, 3, 4])
    parser.add_argument("--out", type=Path, default=Path("runs/learn"), help="where the runs' folders go")
    parser.add_argument("--threads", default="2")
    args = parser.parse_args()

    rlburn, missed = build(), False
    print("| Run | Score of each seed | Median | Target | Longest run |\n|---|---|---|---|---|")
    for case in args.cases:
        (command, least, most), runs = CASES[case], []
        for seed in args.seeds:
            flags = ("--seed", str(seed), "--threads", args.threads, "--out", args.out / f"{case}-{seed}")
            runs.append(json_of(rlburn, "train", *command.split(), "--json", *flags))
        scores, longest = [run["score_mean"] for run in runs], max(run["seconds"] for run in runs)
        is_off = not least <= median(scores) < most
        missed |= is_off
        target = (f"{least} or more" if most == inf else f"below {most}") + " MISSED" * is_off
        listed = ", ".join(f"{score:.4g}" for score in scores)
        print(f"| `{command}` | {listed} | {median(scores):.4g} | {target} | {longest:.0f} s |", flush=True)
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
