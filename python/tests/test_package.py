"""`train`, `resume`, `evaluate`, `load` and `predict`."""

import csv
import dataclasses
import inspect
import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from conftest import QUICK, tensors, wait_until, weights
from problems import Faulty, Walk

import rlburn


def train(env=Walk, out="run", steps=512, **arguments):
    return rlburn.train("ppo", env, steps=steps, out=out, settings=QUICK, verbose=False, **arguments)


def status(run="run"):
    return json.loads(Path(run, "status.json").read_text())


def test_an_id_a_lambda_and_the_command_train_alike(shell):
    train("gym:Acrobot-v1", "id")
    train(lambda: gym.make("Acrobot-v1"), "lambda")
    shell.run("train id/config.toml --out command")
    assert weights("id") == weights("command")
    assert tensors("id") == tensors("lambda")
    assert shell.json("eval lambda --episodes 2")["env"] == "python:Acrobot-v1"


def test_a_class_of_the_main_program_is_trained_on_and_resumed_elsewhere(shell):
    program = """
import gymnasium as gym, rlburn
class Coin(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)
    def reset(self, seed=None, options=None): return 0, {}
    def step(self, action): return 0, prize * action, True, False, {}
prize = 7
gym.register("Coin-v0", Coin)
rlburn.train("ppo", lambda: Coin(), steps=2048, out="lambda")
rlburn.train("ppo", "Coin-v0", steps=2048, out="registered")
"""
    subprocess.run([sys.executable, "-c", program], check=True)
    assert shell.json("resume lambda --steps 4096")["score_mean"] == 7
    assert rlburn.evaluate("registered").score_mean == 7


def test_an_id_means_what_this_program_registered(monkeypatch):
    for name in ["FrozenLake-v1", "FourRooms-v0"]:
        spec = dataclasses.replace(gym.spec("CartPole-v1"), id=name, max_episode_steps=3)
        monkeypatch.setitem(gym.registry, name, spec)
        assert rlburn.evaluate(train(name, name), episodes=2).lengths == [3, 3]


def test_a_function_that_is_given_again_takes_the_place_of_the_old():
    def paying(prize):
        return lambda: gym.wrappers.TransformReward(gym.make("CartPole-v1", max_episode_steps=1), lambda _: prize)

    train(paying(1))
    assert rlburn.evaluate(rlburn.resume("run", paying(5), steps=1024, verbose=False)).score_mean == 5


def test_a_function_that_is_refused_leaves_the_old_in_place():
    train(lambda: gym.make("CartPole-v1"))
    kept = Path("run/env.pkl").read_bytes()

    def timed():
        return gym.wrappers.TimeAwareObservation(gym.make("CartPole-v1"))

    with pytest.raises(ValueError, match=r"observations of shape \[4\]; .* has \[5\]"):
        rlburn.resume("run", timed, steps=1024)
    assert status()["state"] == "finished"

    # Without the weights, it is the checkpoint that refuses it.
    Path("run/model.safetensors").unlink()
    with pytest.raises(RuntimeError, match="saved state"):
        rlburn.resume("run", timed, steps=1024)
    assert Path("run/env.pkl").read_bytes() == kept


def test_a_second_ctrl_c_ends_a_worker_that_is_stuck():
    def press_twice():
        wait_until(lambda: list(Path().glob("*.pids")))
        for _ in range(2):
            os.kill(os.getpid(), signal.SIGINT)
            wait_until(lambda: signal.getsignal(signal.SIGINT) is signal.default_int_handler)

    threading.Thread(target=press_twice).start()
    with pytest.raises(KeyboardInterrupt):
        train(lambda: Faulty("spins", "."))
    wait_until(lambda: status()["state"] == "failed")


def test_the_callback_is_given_each_row_on_the_calling_thread():
    rows = []
    train(callback=lambda row: rows.append((threading.current_thread(), row)))
    logged = list(csv.DictReader(Path("run/progress.csv").read_text().splitlines()))
    assert [row["steps"] for _, row in rows] == [128, 256, 384, 512]
    assert [row["GameScoreAverage"] for _, row in rows] == pytest.approx(
        [float(row["GameScoreAverage"]) for row in logged]
    )
    assert {thread for thread, _ in rows} == {threading.current_thread()}


def test_a_callback_stops_the_run_by_returning_false_or_by_raising():
    def prune(row):
        if row["steps"] == 384:
            raise LookupError("pruned")

    train(callback=lambda row: np.int64(row["steps"]) < 256)
    assert (status()["state"], status()["steps"]) == ("stopped", 256)
    with pytest.raises(LookupError, match="pruned"):
        rlburn.resume("run", callback=prune, verbose=False)
    assert (status()["state"], status()["steps"]) == ("stopped", 384)
    rlburn.resume("run", verbose=False)
    train(out="whole")
    assert weights("run") == weights("whole")


def test_other_threads_run_while_it_learns():
    """Nothing calls Python during this run, so only a thread that runs meanwhile can see it unfinished."""
    training = threading.Thread(target=train, args=["cartpole"], kwargs={"steps": 300_000})
    training.start()
    wait_until(Path("run/status.json").exists)
    state = status()["state"]
    training.join()
    assert state == "running"


@pytest.mark.parametrize("env", ["Walk", "SyncVectorEnv([Walk] * 4)", "AsyncVectorEnv([Walk] * 4)"])
def test_ctrl_c_saves_a_checkpoint_and_raises(env):
    program = f"""
import rlburn
from gymnasium.vector import *
from problems import Walk
try:
    rlburn.train("ppo", {env}, steps=1e9, out="run", settings={QUICK})
except KeyboardInterrupt:
    raise SystemExit(42)
"""
    variables = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    process = subprocess.Popen([sys.executable, "-c", program], env=variables, start_new_session=True)
    wait_until(Path("run/progress.csv").exists)
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(120) == 42
    stopped = status()
    assert stopped["state"] == "stopped"
    assert any(f"{stopped['steps']:012}" in file.name for file in Path("run/checkpoints").iterdir())


def test_errors_are_exceptions():
    with pytest.raises(ValueError, match="unknown preset `pop`"):
        rlburn.train("pop")
    with pytest.raises(ValueError, match="the nearest is `algo.epochs`"):
        rlburn.train("ppo", "cartpole", settings={"algo": {"epoch": 1}})
    with pytest.raises(TypeError, match="cannot hold None"):
        rlburn.train("ppo", "cartpole", settings={"algo.epochs": None})
    with pytest.raises(TypeError, match="cannot be pickled"):
        train(lambda lock=threading.Lock(): Walk())  # noqa: B008
    with pytest.raises(TypeError, match="`env` must be"):
        train(3)
    with pytest.raises(ValueError, match="must return a gymnasium.Env"):
        train(lambda: None)
    with pytest.raises(ValueError, match="nowhere"):
        rlburn.load("nowhere")
    for out, env in {
        "workers": lambda: Faulty("raises"),
        "vector": gym.vector.SyncVectorEnv([lambda: Faulty("raises")] * 4),
    }.items():
        with pytest.raises(RuntimeError, match="KeyError: 'the missing key'"):
            train(env, out)


@pytest.mark.parametrize("preset", ["ppo", "dqn"])
def test_predict_is_greedy_or_explores(shell, preset):
    agent = rlburn.train(preset, "cartpole", steps=300, out="run", settings={"eval.episodes": 0}, verbose=False)
    observations = np.random.default_rng(0).normal(size=(400, 4)).astype(np.float32)
    np.save("observations.npy", observations)
    outputs = shell.json("predict run --obs observations.npy")
    best = np.argmax(outputs.get("q") or outputs["logits"], axis=1)

    actions, state = agent.predict(observations, deterministic=True)
    assert state is None and actions.dtype == np.int64 and (actions == best).all()
    assert agent.predict(observations[5].tolist(), deterministic=True)[0] == best[5]
    sampled = agent.predict(observations)[0]
    assert 0 < (sampled != best).mean() < (0.08 if preset == "dqn" else 0.6)
    assert (rlburn.load("run").predict(observations)[0] == sampled).all()
    assert (rlburn.load("run", seed=1).predict(observations)[0] != sampled).any()
    for wrong in [np.zeros(5), np.zeros((2, 3)), np.zeros((0, 4)), [0, 0, 0, np.nan], "text"]:
        with pytest.raises(ValueError, match="observation"):
            agent.predict(wrong)


def test_predict_starts_with_the_parameters_of_stable_baselines3():
    parameters = list(inspect.signature(rlburn.Agent.predict).parameters.values())[2:5]
    assert [(own.name, own.default) for own in parameters] == [
        ("state", None),
        ("episode_start", None),
        ("deterministic", False),
    ]


def test_stable_baselines3_evaluates_an_agent():
    evaluation = pytest.importorskip("stable_baselines3.common.evaluation")
    agent = rlburn.train("cartpole-ppo", "gym:CartPole-v1", steps=60_000, verbose=False)
    assert evaluation.evaluate_policy(agent, gym.make("CartPole-v1"), warn=False)[0] > 150
