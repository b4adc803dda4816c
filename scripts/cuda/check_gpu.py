#!/usr/bin/env python3
"""Check rlburn on a real GPU. Each part is meant to take under ten minutes, and prints lines for docs/gpu.md.

check       `rlburn check` for every preset, several at a time.
speed       The workloads `update` and `pong` beside PyTorch: both plain, and both with CUDA graphs.
pong        A whole run of the preset `pong`, which must win.
atari-gpu   The first 2 million steps of that preset, with a CUDA graph, which must be fast and win Pong.

The peers run in this Python, which needs what benchmarks/requirements.txt lists. The exit status is 1 if a part fails
or misses its target.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
GRAPH = "--set=algo.cuda_graph=true"

MIN_UPDATE_RATIO = 8
MIN_ATARI_GPU_RATE = 8_000
# Of 21.
WINNING_SCORE = 15

TURNS = 3
SECONDS_IN_TURN = 3
# A run is then stopped, as by Ctrl-C.
MAX_TRAINING_SECONDS = 540
# Most of the time of `check` is NVRTC's, on one core for each process.
MAX_PROCESSES = 8
# Any other command has hung by then.
MAX_SECONDS = 300
CORES = len(os.sched_getaffinity(0))


def json_of(*command: str | Path, max_seconds: int = MAX_SECONDS) -> Any:
    """The JSON that a command prints last. If it prints none, its errors are shown, and this gives None."""
    time_limit = ("timeout", "--foreground", "--signal=INT", "--kill-after=30", str(max_seconds))
    result = subprocess.run([*time_limit, *command], capture_output=True, text=True, check=False)
    if result.stdout.rstrip().endswith("}"):
        for line in result.stderr.splitlines():
            if line.startswith(("ok", "DIFFERS")) or "cuda_graph" in line:
                print(line, file=sys.stderr)
        return json.loads(result.stdout.splitlines()[-1])
    print(f"{' '.join(map(str, command))} gave {result.returncode}:\n{result.stderr[-2000:]}", file=sys.stderr)
    return None


def verdict(holds: bool, claim: str) -> bool:
    print(f"{'ok' if holds else 'FAILED'}: {claim}", flush=True)
    return holds


@dataclass(frozen=True)
class Card:
    """A GPU, and the binary that is tried on it. Each part says whether it has passed."""

    rlburn: Path
    device: str

    def ask(self, *arguments: str, max_seconds: int = MAX_SECONDS) -> Any:
        return json_of(self.rlburn, *arguments, "--json", f"--device={self.device}", max_seconds=max_seconds)

    def check(self) -> bool:
        presets = [preset["name"] for preset in json_of(self.rlburn, "presets", "--json")["presets"]]
        with ThreadPoolExecutor(min(CORES, MAX_PROCESSES)) as pool:
            answers = list(pool.map(lambda preset: self.ask("check", preset, "--seconds=0", "--threads=2"), presets))
        networks = [network for answer in answers if answer for network in answer["networks"]]
        agreeing = sum(network["agrees"] for network in networks)
        claim = f"{agreeing} of {len(networks)} networks agree with the CPU, and {answers.count(None)} presets failed"
        return verdict(all(answers) and agreeing == len(networks), claim)

    def rates(self, workload: str, peer: str) -> dict[str, float | None]:
        """The median of each of four ways to do a workload, which take turns."""
        shared = (workload, f"--seconds={SECONDS_IN_TURN}", f"--threads={CORES}")
        theirs = (sys.executable, ROOT / "benchmarks" / "peers.py", *shared, f"--device={self.device}")
        ways = {
            "rlburn": lambda: self.ask("bench", *shared),
            "rlburn, graph": lambda: self.ask("bench", *shared, GRAPH),
            "PyTorch": lambda: json_of(*theirs),
            # Many threads slow its `update` over tenfold.
            "PyTorch, compiled, graph, 1 thread": lambda: json_of(*theirs, "--compiled", "--threads=1"),
        }
        turns = [{name: way() for name, way in ways.items()} for _ in range(TURNS)]
        answers = {name: [turn[name] for turn in turns] for name in ways}
        return {
            name: median(answer.get("rate", answer.get(peer)) for answer in own) if all(own) else None
            for name, own in answers.items()
        }

    def speed(self) -> bool:
        table = {"update": self.rates("update", "pytorch"), "pong": self.rates("pong", "pytorch_envpool")}
        print("| Workload |", " | ".join(table["update"]), "|\n|---|---|---|---|---|")
        for workload, rates in table.items():
            print(f"| `{workload}` |", " | ".join(f"{rate:,.0f}" if rate else "failed" for rate in rates.values()), "|")
        ours, theirs = table["update"]["rlburn, graph"], table["update"]["PyTorch"]
        ratio = ours / theirs if ours and theirs else 0
        has_all = verdict(all(rate for rates in table.values() for rate in rates.values()), "every workload ran")
        claim = f"as a graph, `update` is {ratio:.1f}× plain PyTorch (the target is {MIN_UPDATE_RATIO}×)"
        return verdict(ratio >= MIN_UPDATE_RATIO, claim) and has_all

    def win_pong(self, preset: str, *flags: str, min_rate: float = 0) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            flags = (f"--out={folder}/run", "--set=run.checkpoint_replay=false", "--set=eval.episodes=20", *flags)
            run = self.ask("train", preset, *flags, max_seconds=MAX_TRAINING_SECONDS)
        if not run:
            return verdict(False, f"`{preset}` trains")
        rate = run["steps"] / run["seconds"]
        target = f" (the target is {min_rate:,})" if min_rate else ""
        is_fast = verdict(rate >= min_rate, f"`{preset}` took {run['steps']:,} steps, at {rate:,.0f} a second{target}")
        if run["stopped"]:
            return verdict(False, f"`{preset}` finishes in {MAX_TRAINING_SECONDS} seconds")
        score = run["score_mean"]
        return verdict(score >= WINNING_SCORE, f"it scores {score:.1f} in 20 games of Pong") and is_fast


def main() -> None:
    parts = {
        "check": Card.check,
        "speed": Card.speed,
        "pong": lambda card: card.win_pong("pong"),
        "atari-gpu": lambda card: card.win_pong("atari-gpu", "--steps=2000000", GRAPH, min_rate=MIN_ATARI_GPU_RATE),
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", nargs="?", choices=parts, help="default: all")
    parser.add_argument("--binary", type=Path, help="an rlburn that was built for CUDA (default: build one)")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="`cpu` tries out this script")
    args = parser.parse_args()
    binary = args.binary or Path(subprocess.check_output(ROOT / "scripts" / "build-cuda", text=True).strip())
    card = Card(binary.resolve(), args.device)
    if not card.ask("bench", "cartpole", "--seconds=0.01"):
        sys.exit("FAILED: rlburn cannot use the GPU")
    has_passed = []
    for name in [args.part] if args.part else parts:
        print(f"== {name}", flush=True)
        has_passed.append(parts[name](card))
    sys.exit(not all(has_passed))


if __name__ == "__main__":
    main()
