#!/usr/bin/env python3
"""Time rlburn and its Python peers in turns, and print the ratios of the medians. Run it on a quiet machine.

The first run installs the peers, a few gigabytes, into ~/.cache/rlburn/peers-venv.
"""

import argparse
import os
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median

from project import ROOT, build, json_of, output_of


@dataclass(frozen=True)
class Line:
    """One line of the table."""

    workload: str
    label: str
    flags: tuple[str, ...]
    peer: str
    target: float | None
    peer_flags: tuple[str, ...] = ()


BF16 = ("--set", "model.precision=bf16")
GAMES = ("Pong", "BattleZone", "DoubleDunk", "NameThisGame", "Phoenix", "Qbert")
# For the geometric mean of the games' ratios.
EMULATE_TARGET = 2.2
LINES = [
    Line("update", "f32", (), "pytorch", 1.4),
    Line("update", "f32, ndarray", ("--device", "ndarray"), "pytorch", 0.8),
    Line("update", "bf16", BF16, "pytorch", 2.0),
    Line("update", "bf16", BF16, "pytorch", None, ("--bf16",)),
    Line("update-impala", "f32", (), "pytorch", 1.2),
    *(Line("emulate", game, ("--set", f"env.id=atari:{game}"), "envpool", None, ("--game", game)) for game in GAMES),
    Line("pong", "f32", (), "sb3", 2.3),
    Line("pong", "f32", (), "pytorch_envpool", 1.7),
    Line("cartpole", "f32", (), "sb3", 12.0),
    Line("ppo-pong", "f32", (), "sb3", 2.0),
    Line("ppo-cartpole", "f32", (), "sb3", 10.0),
    Line("ppo-gym", "f32", (), "sb3", 5.0),
    Line("sac", "f32", (), "sb3", 2.5),
    Line("fqe", "f32", (), "pytorch", 5.0),
]


def peers_python() -> Path:
    """The interpreter of an environment that has the peers."""
    environment = Path.home() / ".cache" / "rlburn" / "peers-venv"
    python = environment / "bin" / "python"
    print(f"checking the peers in {environment}", file=sys.stderr)
    if not python.exists():
        output_of(sys.executable, "-m", "venv", environment)
    output_of(python, "-m", "pip", "install", "--quiet", "--requirement", ROOT / "benchmarks" / "requirements.txt")
    return python


def is_accepted(rlburn: Path, line: Line) -> bool:
    """Whether this processor can run the line. If not, rlburn refuses the setting with the status 2."""
    trial = [str(rlburn), "bench", line.workload, "--seconds", "0.01", *line.flags]
    result = subprocess.run(trial, capture_output=True, text=True, check=False)
    if result.returncode == 2:
        print(f"leaving out {line.workload} ({line.label}): {result.stderr.strip()}", file=sys.stderr)
    return result.returncode != 2


def verdict(ratio: float, target: float | None) -> str:
    return "" if target is None else f"{target:g}×" + " MISSED" * (ratio < target)


def main() -> None:
    names = list(dict.fromkeys(line.workload for line in LINES))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=names, default=names)
    parser.add_argument("--rounds", type=int, choices=range(1, 100), metavar="N", default=5, help="turns of each")
    parser.add_argument("--seconds", default="10", help="the length of one turn")
    parser.add_argument("--threads", default="2")
    args = parser.parse_args()

    rlburn, python = build(), peers_python()
    os.environ["RLBURN_PYTHON"] = str(python)
    lines = [line for line in LINES if line.workload in args.workloads and is_accepted(rlburn, line)]
    shared = ("--seconds", args.seconds, "--threads", args.threads)

    def commands(line: Line) -> tuple[tuple[str | Path, ...], ...]:
        ours: tuple[str | Path, ...] = (rlburn, "bench", line.workload, "--json", *shared, *line.flags)
        return ours, (python, ROOT / "benchmarks" / "peers.py", line.workload, *shared, *line.peer_flags)

    results = defaultdict(list)
    for turn in range(args.rounds):
        print(f"round {turn + 1} of {args.rounds}", file=sys.stderr)
        for command in dict.fromkeys(command for line in lines for command in commands(line)):
            results[command].append(json_of(*command))

    print("| Workload | rlburn | Peer | Its rate | Ratio | Target |\n|---|---|---|---|---|---|")
    game_ratios = []
    for line in lines:
        ours, theirs = (results[command] for command in commands(line))
        rate, peer_rate = median(turn["rate"] for turn in ours), median(turn[line.peer] for turn in theirs)
        workload, peer = f"`{line.workload}` {line.label}".strip(), " ".join([line.peer, *line.peer_flags])
        rates = f"{rate:,.0f} {ours[0]['unit']} | {peer} | {peer_rate:,.0f} | {rate / peer_rate:.2f}×"
        print(f"| {workload} | {rates} | {verdict(rate / peer_rate, line.target)} |")
        if line.workload == "emulate":
            game_ratios.append(rate / peer_rate)
    if game_ratios:
        mean = geometric_mean(game_ratios)
        print(f"| `emulate`, geometric mean | | | | {mean:.2f}× | {verdict(mean, EMULATE_TARGET)} |")
    print(f"\nrlburn ran on {results[commands(lines[0])[0]][0]['machine']}.")


if __name__ == "__main__":
    main()
