#!/usr/bin/env python3
"""Draw the training scores of some runs against steps, with one panel for each environment. Needs matplotlib."""

import argparse
import csv
import tomllib
from collections import defaultdict
from pathlib import Path

from matplotlib.figure import Figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, help="run folders")
    parser.add_argument("--out", type=Path, required=True, help="a .png or .svg file")
    args = parser.parse_args()

    curves = defaultdict(list)
    for run in args.runs:
        config = tomllib.loads((run / "config.toml").read_text(encoding="utf-8"))
        rows = list(csv.DictReader((run / "progress.csv").read_text(encoding="utf-8").splitlines()))
        steps = [float(row["Diagnostics/CumSteps"]) / 1000 for row in rows]
        scores = [float(row["GameScoreAverage"]) for row in rows]
        curves[config["env"]["id"]].append((config["algo"]["name"], steps, scores))

    figure = Figure(figsize=(3.6 * len(curves), 3), layout="constrained")
    for panel, (env, lines) in zip(figure.subplots(1, len(curves), squeeze=False)[0], curves.items(), strict=True):
        # The seeds of one algorithm share its colour.
        algorithms = list(dict.fromkeys(algorithm for algorithm, _, _ in lines))
        drawn = {name: panel.plot(steps, scores, f"C{algorithms.index(name)}")[0] for name, steps, scores in lines}
        panel.set(title=env, xlabel="thousands of steps", ylabel="score in training", xlim=(0, None))
        panel.grid(alpha=0.3)
        panel.legend(drawn.values(), drawn.keys(), frameon=False)
    figure.savefig(args.out, dpi=110)


if __name__ == "__main__":
    main()
