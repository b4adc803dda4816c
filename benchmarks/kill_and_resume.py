#!/usr/bin/env python3
"""Kill runs with SIGKILL at random moments, resume them each time, and compare them with runs that were left alone.

Every other kill waits for a checkpoint that is being written. It fails unless the weights and the logs are the same.
"""

import argparse
import csv
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from project import build, json_of

CASES = {
    "cartpole": "cartpole-dqn --checkpoint-every 1000 --set run.evaluate_at_logs=true",
    "atari": "pong --env ALE/Breakout-v5 --steps 24000 --checkpoint-every 300"
    " --set replay.size=8000 --set replay.compress=true --set algo.warmup_steps=1000 --set run.log_every=2000"
    " --set env.episodic_lives=true --set eval.episodes=4 --set eval.step_limit=500",
    "r2d1": "cartpole-r2d1 --steps 60000 --checkpoint-every 600 --set run.log_every=5000 --set replay.size=20000",
}


def results(run: Path) -> list[object]:
    """The weights, the evaluations, and the columns of the log that are not times or rates."""
    rows = csv.DictReader((run / "progress.csv").read_text(encoding="utf-8").splitlines())
    log = [{name: cell for name, cell in row.items() if "Time" not in name and "PerSecond" not in name} for row in rows]
    return [log, *((run / name).read_bytes() for name in ("model.safetensors", "best.safetensors", "evaluations.csv"))]


def kill(command: list[str | Path], run: Path, seconds: float, in_a_checkpoint: bool) -> bool:
    """Start a command and kill it. Says whether that left half a checkpoint."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (run / "config.toml").exists():
            time.sleep(0.001)
        time.sleep(seconds)
        while in_a_checkpoint and process.poll() is None and not any(run.glob("checkpoints/*.partial")):
            pass
        if process.poll() is not None:
            raise SystemExit(f"the run ended with the status {process.returncode} before it could be killed")
        process.kill()
    return any(run.glob("checkpoints/*.partial"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0, help="of the runs and of the moments")
    args = parser.parse_args()

    rlburn, moments, differs = build(), random.Random(args.seed), False
    for case in args.cases:
        with tempfile.TemporaryDirectory() as folder:
            alone, run = Path(folder, "alone"), Path(folder, "killed")
            train: list[str | Path] = [rlburn, "train", *CASES[case].split(), "--seed", str(args.seed)]
            resume: list[str | Path] = [rlburn, "resume", run]
            longest = 1.2 * json_of(*train, "--json", "--out", alone)["seconds"] / args.kills
            commands = [[*train, "--out", run], *[resume] * (args.kills - 1)]
            cut = sum(kill(each, run, moments.uniform(0, longest), turn % 2 == 1) for turn, each in enumerate(commands))
            outcome = json_of(*resume, "--json")
            is_same = results(run) == results(alone)
        differs |= not is_same
        last = f"the last resume was at step {outcome['resumed_at']} of {outcome['steps']}"
        print(
            f"{case}: {'the same' if is_same else 'DIFFERENT'} after {args.kills} kills, {cut} in a checkpoint; {last}"
        )
    sys.exit(int(differs))


if __name__ == "__main__":
    main()
