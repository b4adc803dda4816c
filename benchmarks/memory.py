#!/usr/bin/env python3
"""Measure how much a run's memory changes once its replay is full. It fails at over 5%. Linux only."""

import csv
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from project import build

# A preset, the step by which its replay is full and has been saved, and the steps to watch after that.
CASES = [("cartpole-dqn", 120_000, 1_000_000), ("pong", 120_000, 100_000)]


def logged_steps(run: Path) -> int:
    log = run / "progress.csv"
    rows = list(csv.DictReader(log.read_text(encoding="utf-8").splitlines())) if log.exists() else []
    return int(rows[-1]["Diagnostics/CumSteps"]) if rows else 0


def resident_bytes(process: int) -> int:
    lines = Path(f"/proc/{process}/status").read_text(encoding="utf-8").splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith("VmRSS:"))


def main() -> None:
    rlburn, worst = build(), 0.0
    for preset, start, steps in CASES:
        sizes = []
        with tempfile.TemporaryDirectory() as folder:
            flags = ["--steps", "1e9", "--checkpoint-every", "50000", "--out", folder]
            with subprocess.Popen([str(rlburn), "train", preset, *flags], stderr=subprocess.DEVNULL) as process:
                while process.poll() is None and (done := logged_steps(Path(folder))) < start + steps:
                    sizes += [resident_bytes(process.pid)] if done >= start else []
                    time.sleep(0.2)
                process.kill()
        change = max(sizes) / min(sizes) - 1
        print(f"{preset}: {min(sizes) / 1e6:.1f} to {max(sizes) / 1e6:.1f} MB over {steps:,} steps, or {change:.1%}")
        worst = max(worst, change)
    sys.exit(int(worst > 0.05))


if __name__ == "__main__":
    main()
