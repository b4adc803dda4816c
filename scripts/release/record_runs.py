#!/usr/bin/env python3
"""Have a release's binary write a tiny run of every algorithm, agent and environment, and a sweep."""

import argparse
import os
import signal
import subprocess
import time
from pathlib import Path

# Each run keeps a checkpoint of its middle and one of its end, with episodes that have ended and some that have not.
EVERY_RUN = """run.steps=96 run.checkpoint_every=48 run.log_every=32 env.step_limit=10 sampler.envs=2 sampler.horizon=4
    sampler.decorrelation_steps=5 model.hidden_sizes=4 eval.episodes=2 eval.step_limit=6 optimizer.learning_rate=0.01"""
REPLAY = "algo.warmup_steps=16 algo.batch_size=4 algo.replay_ratio=2 algo.target_period_updates=3 replay.size=40"
SEQUENCES = """algo.burn_in_steps=2 algo.sequence_steps=3 algo.state_interval=2 algo.n_step=2 algo.replay_ratio=10
    model.fc_size=3 model.lstm_size=3"""
PLANES = "model.channels=2 model.kernel_sizes=3 model.strides=3 model.paddings=0 replay.compress=true"
# Long enough for enemies, shots and divers to be on the screen.
MINATAR = f"{REPLAY} {PLANES} env.step_limit=1000 sampler.decorrelation_steps=200"
SCREENS = "model.channels=2,2 model.kernel_sizes=8,4 model.strides=8,4 model.paddings=0,0 sampler.envs=1 eval.envs=1"
FROZEN = "model.stop_conv_grad=true model.normalize_conv_out=true agent.store_latent=true"

# A name, and the algorithm, environment and further settings of each run.
RUNS = {
    "dqn": ("dqn", "cartpole", f"{REPLAY} run.evaluate_at_logs=true run.weights_every=48"),
    "dqn-asynchronous": ("dqn", "acrobot", f"{REPLAY} run.asynchronous=true sampler.alternating=true"),
    "dqn-without-replay": ("dqn", "mountaincar", f"{REPLAY} run.checkpoint_replay=false"),
    "dqn-latents": ("dqn", "lavacrossing", f"{REPLAY} {PLANES} {FROZEN}"),
    "rainbow": (
        "dqn",
        "cartpole",
        f"{REPLAY} algo.double=true algo.n_step=3 model.dueling=true model.categorical=true model.atoms=5"
        " model.noisy=true replay.prioritized=true",
    ),
    "r2d1": ("r2d1", "cartpole", f"{REPLAY} {SEQUENCES} sampler.wait_reset=true env.hide_velocities=true"),
    "ceer": ("ceer", "doorkey", f"{REPLAY} {PLANES} replay.size=8"),
    "averaged-dqn": ("averaged-dqn", "cartpole", REPLAY),
    "sql": ("sql", "cartpole", REPLAY),
    "maxsqn": ("maxsqn", "cartpole", REPLAY),
    "sac-v": ("sac-v", "cartpole", REPLAY),
    "sac-v-gumbel": ("sac-v", "cartpole", f"{REPLAY} agent.gumbel=true"),
    "sac-v-continuous": ("sac-v", "pendulum", REPLAY),
    **{name: (name, "pendulum", REPLAY) for name in ("sac", "tqc", "td3", "ddpg")},
    "oc": ("oc", "fourrooms", f"{REPLAY} agent.options=2 env.goal_moves_after=2 model.hidden_sizes=2"),
    "ioc-continuous": ("ioc", "pendulum", f"{REPLAY} agent.options=2"),
    "a2c": ("a2c", "cartpole", "agent.shared_network=true"),
    "a3c": ("a3c", "cartpole", "sampler.workers=2"),
    "a3c-asynchronous": ("a3c", "cartpole", "sampler.workers=1 run.asynchronous=true"),
    "ppo": ("ppo", "cartpole", "algo.ratio_clip=0.2"),
    "ppo-continuous": ("ppo", "pendulum", "algo.ratio_clip=0.2 agent.normalize_observations=true"),
    "ppo-lstm": (
        "ppo",
        "cartpole",
        "algo.ratio_clip=0.2 algo.normalize_rewards=true model.recurrent=true model.fc_size=3 model.lstm_size=3",
    ),
    "pqn": ("pqn", "cartpole", "algo.minibatches=2"),
    "minatar-asterix": ("dqn", "minatar:asterix", MINATAR),
    "minatar-breakout": ("dqn", "minatar:breakout", MINATAR),
    "minatar-freeway": ("dqn", "minatar:freeway", MINATAR),
    "minatar-seaquest": ("dqn", "minatar:seaquest", MINATAR),
    "minatar-space-invaders": ("dqn", "minatar:space_invaders", MINATAR),
    "atari": (
        "dqn",
        "ALE/Breakout-v5",
        f"{REPLAY} {SCREENS} replay.size=12 replay.compress=true env.episodic_lives=true env.step_limit=100"
        " model.centre=true",
    ),
}

SWEEP = """base = "../runs/dqn/config.toml"
seeds = [0, 1]
grid = { algo.n_step = [1, 2] }
set.run = { evaluate_at_logs = false, weights_every = 0, checkpoint_every = 0, steps = 4000, log_every = 4000 }
"""
MPIRUN = "mpirun --oversubscribe --mca btl self,vader --mca oob_tcp_if_include lo -n 2"


def training(rlburn: Path, name: str, out: str) -> list[str]:
    """The command line of one of the runs. The file of settings that it reads is empty."""
    algorithm, env, settings = RUNS[name]
    assignments = f"algo.name={algorithm} env.id={env} {EVERY_RUN} {settings}".split()
    return [str(rlburn), "train", os.devnull, "--out", out, *(f"--set={assignment}" for assignment in assignments)]


def record_sweep(rlburn: Path, folder: Path) -> None:
    """Leaves a sweep with a finished run, one that was stopped, and some that have not started."""
    folder.mkdir()
    (folder / "grid.toml").write_text(SWEEP)
    sweep = subprocess.Popen([rlburn, "sweep", "grid.toml", "--out", "study", "--cores", "1"], cwd=folder)
    while not (folder / "study/n_step=2/seed-0/status.json").exists() and sweep.poll() is None:
        time.sleep(0.001)
    sweep.send_signal(signal.SIGTERM)
    sweep.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rlburn", type=Path, help="the release's binary, built with the feature `mpi`")
    parser.add_argument("out", type=Path, help="the release's folder in cli/tests/released")
    args = parser.parse_args()
    rlburn = args.rlburn.resolve()

    (args.out / "runs").mkdir(parents=True)
    for name in RUNS:
        subprocess.run(training(rlburn, name, f"runs/{name}"), cwd=args.out, check=True)
    subprocess.run([*MPIRUN.split(), *training(rlburn, "rainbow", "two-ranks")], cwd=args.out, check=True)
    record_sweep(rlburn, args.out / "sweep")
    # These are for people to read, and have this machine's paths.
    for log in args.out.rglob("*.log"):
        log.unlink()


if __name__ == "__main__":
    main()
