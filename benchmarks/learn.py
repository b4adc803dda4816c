#!/usr/bin/env python3
"""Train presets to the end on several seeds, and check the median of their final scores. It fails if one is short."""

import argparse
import sys
from pathlib import Path
from statistics import median

from project import build, json_of

TARGETS = {"cartpole-dqn": 475, "acrobot-dqn": -100, "mountaincar-dqn": -130, "pong": 18}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--presets", nargs="+", choices=list(TARGETS), default=list(TARGETS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2, 3, 4])
    parser.add_argument("--out", type=Path, default=Path("runs/learn"), help="where the runs' folders go")
    parser.add_argument("--threads", default="2")
    args = parser.parse_args()

    rlburn, missed = build(), False
    print("| Preset | Score of each seed | Median | Target | Longest run |\n|---|---|---|---|---|")
    for preset in args.presets:
        runs = []
        for seed in args.seeds:
            flags = ("--seed", str(seed), "--threads", args.threads, "--out", args.out / f"{preset}-{seed}")
            runs.append(json_of(rlburn, "train", preset, "--json", *flags))
        scores, longest = [run["score_mean"] for run in runs], max(run["seconds"] for run in runs)
        is_short = median(scores) < TARGETS[preset]
        missed |= is_short
        listed, target = ", ".join(f"{score:.1f}" for score in scores), f"{TARGETS[preset]}{' MISSED' * is_short}"
        print(f"| `{preset}` | {listed} | {median(scores):.1f} | {target} | {longest:.0f} s |", flush=True)
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
