#!/usr/bin/env python3
"""Record what a release's binary takes and gives: its flags, names, settings, defaults, JSON fields and log columns."""

import argparse
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

ALGORITHMS = "dqn r2d1 ceer averaged-dqn sql maxsqn sac-v oc ioc a3c a2c ppo pqn".split()
ENVIRONMENTS = """acrobot mountaincar pendulum fourrooms doorkey lavacrossing minatar:asterix minatar:breakout
    minatar:freeway minatar:seaquest minatar:space_invaders atari:pong CartPole-v1 Acrobot-v1 MountainCar-v0 Pendulum-v1
    FourRooms-v0 MiniGrid-DoorKey-6x6-v0 MiniGrid-LavaCrossingS9N1-v0 MinAtar/Asterix-v0 ALE/Pong-v5 PongNoFrameskip-v4
    PongNoFrameskip-v0 PongDeterministic-v4 PongDeterministic-v0""".split()
WORKLOADS = "update emulate pong cartpole replay ppo-pong ppo-cartpole sac a3c ceer fqe".split()
# The stored runs that `predict` is tried on: one of each kind of agent.
AGENTS = "dqn rainbow r2d1 averaged-dqn sql sac-v sac-v-continuous ioc-continuous ppo ppo-continuous".split()

AT_ONCE = "--steps 1 --set eval.episodes=0"
SMALL = "--set model.channels=1 --set model.kernel_sizes=3 --set model.strides=3 --set model.paddings=0"
MACHINE = "--device cpu --threads 1"

# Settings that are unset by default, and the words that a setting can be.
VALUES = [
    "--env cartpole --set agent.epsilon_final_min=0.001 --set model.init=xavier --set replay.new_priority=largest",
    "--env cartpole --set model.init=kaiming --set algo.name=r2d1 --set algo.input_priority_shift=1",
    "--env cartpole --set algo.name=a2c --set algo.ratio_clip=[[0,0.2],[9,0.1]]",
    "--env cartpole --set algo.name=sac-v --set agent.temperature=0.5",
    "--env fourrooms --set env.goal_moves_after=3",
    f"--env atari:pong {SMALL} --set model.hidden_sizes=2 --set env.preprocessing=rlpyt",
    f"--env atari:pong {SMALL} --set model.hidden_sizes=2 --set env.preprocessing=rlpyt-ul",
]

GRID = """base = "cartpole-dqn"
games = ["pong"]
envs = ["cartpole"]
seeds = [0]
set = { run.steps = 8, eval.episodes = 0, model.hidden_sizes = 2 }
grid = { algo.n_step = [1] }
variants = [{ double = { algo.double = true } }]
"""

# Between them, these use every flag.
COMMANDS = [
    f"train runs/dqn/config.toml --out own --seed 1 --workers 1 --checkpoint-every 8 --load-all runs/dqn {MACHINE}",
    "train runs/atari/config.toml --out conv --steps 8 --load-conv runs/atari --conv-prefix conv.conv",
    f"resume own --steps 104 --workers 1 --checkpoint-every 8 {MACHINE}",
    "eval own --best --env cartpole --episodes 20 --epsilon 0.5 --seed 1 --record steps.json --video first.gif"
    f" --set eval.step_limit=9 {MACHINE}",
    "eval runs/atari/model.safetensors --episodes 1 --set eval.step_limit=1",
    f"ope own --best --data steps.json --gamma 0.9 --epsilon 0.1 --time-limit 9 --seed 1 --set fqe.passes=1 {MACHINE}",
    f"predict own --obs 4.npy --set model.precision=f32 {MACHINE}",
    f"export own --best --env cartpole --out own.onnx --set model.precision=f32 {MACHINE}",
    "sweep grid.toml --out study --slurm --dry-run -- --partition=any",
    "sweep grid.toml --out study --threads 1 --cores 1 --device cpu --runs-per-gpu 1",
    "sweep grid.toml --out study --status",
    "report runs study --out page.html --csv scores.csv --svg figures",
    f"check cartpole-dqn --seconds 0.001 --set model.hidden_sizes=2 {MACHINE}",
    "presets",
]


def fields_of(value: Any, path: str = "") -> set[str]:
    """The path and type of everything in some JSON, such as `.runs[].steps: number`. A null has no type."""
    if isinstance(value, dict):
        return {field for key, member in value.items() for field in fields_of(member, f"{path}.{key}")}
    if isinstance(value, list):
        return {field for item in value for field in fields_of(item, f"{path}[]")}
    kinds = {bool: "boolean", int: "number", float: "number", str: "string", type(None): "null"}
    return {f"{path}: {kinds[type(value)]}"}


class Release:
    """A binary, in a folder that has the stored runs."""

    def __init__(self, rlburn: Path, folder: Path) -> None:
        self.rlburn = rlburn
        self.folder = folder

    def output(self, arguments: str) -> str:
        return subprocess.check_output([self.rlburn, *arguments.split()], cwd=self.folder, text=True)

    def record(self, arguments: str) -> dict[str, Any]:
        answer = json.loads(self.output(f"--json {arguments}"))
        record: dict[str, Any] = {"arguments": arguments, "fields": sorted(fields_of(answer))}
        if arguments.startswith("train empty.toml"):
            run = self.folder / answer["folder"]
            record["settings"] = (run / "config.toml").read_text()
            record["columns"] = (run / "progress.csv").read_text().splitlines()[0]
        return record

    def check_covers_every_flag(self, lines: list[str]) -> None:
        for command in set(re.findall(r"^  (\w+)  ", self.output("--help"), re.MULTILINE)) - {"help"}:
            used = {word for line in lines if line.split()[0] == command for word in line.split()}
            flags = set(re.findall(r"^ +(--[\w-]+)", self.output(f"{command} --help"), re.MULTILINE))
            if unused := flags - used - {"--json"}:
                raise SystemExit(f"no line of `{command}` uses {sorted(unused)}: add one")

    def lines(self) -> list[str]:
        presets = [preset["name"] for preset in json.loads(self.output("presets --json"))["presets"]]
        choices = [f"--env cartpole --set algo.name={name}" for name in ALGORITHMS]
        choices += [f"--env pendulum --set algo.name={name}" for name in ("sac", "tqc", "td3", "ddpg")]
        choices += [
            f"--env {env} --set algo.name=a2c --set sampler.envs=1 --set model.hidden_sizes=2 {SMALL}"
            for env in ENVIRONMENTS
        ]
        quick = f"--seconds 0.001 {MACHINE}"
        return [
            *COMMANDS,
            *(f"train empty.toml {AT_ONCE} {choice}" for choice in choices + VALUES),
            *(f"predict runs/{run} --obs {observation_size(run)}.npy" for run in AGENTS),
            *(f"bench {name} {quick} {bench_settings(name)}" for name in WORKLOADS),
            *(f"presets {name}" for name in presets),
        ]


def observation_size(run: str) -> int:
    return 3 if run.endswith("continuous") else 2 if run == "r2d1" else 4


def bench_settings(workload: str) -> str:
    """What makes a workload start quickly."""
    if workload in ("replay", "ceer"):
        return "--set replay.size=320 --set algo.warmup_steps=64"
    return "--set sampler.horizon=8 --set algo.minibatches=1" if workload.startswith("ppo") else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rlburn", type=Path, help="the release's binary")
    parser.add_argument("out", type=Path, help="the release's folder in cli/tests/released, which has its runs")
    args = parser.parse_args()

    inputs = args.out / "inputs"
    inputs.mkdir()
    (inputs / "empty.toml").touch()
    (inputs / "grid.toml").write_text(GRID)
    for size in (2, 3, 4):
        np.save(inputs / f"{size}.npy", np.full((2, size), 0.1, np.float32))

    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(inputs, folder, dirs_exist_ok=True)
        shutil.copytree(args.out / "runs", Path(folder) / "runs")
        release = Release(args.rlburn.resolve(), Path(folder))
        lines = release.lines()
        release.check_covers_every_flag(lines)
        records = [json.dumps(release.record(line)) for line in lines]
    (args.out / "commands.jsonl").write_text("\n".join(records) + "\n")


if __name__ == "__main__":
    main()
