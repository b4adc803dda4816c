"""Worker processes, through the command line."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import QUICK_FLAGS, tensors, wait_until, weights


def train(name, flags=""):
    return f"train ppo --env gym:problems:{name}-v0 --steps 512 {QUICK_FLAGS} {flags}"


def faulty(fault, flags=""):
    return train("Faulty", f"--set env.kwargs.fault={fault} --set env.kwargs.folder=. --out run {flags}")


def noted_processes():
    return [int(number) for file in Path().glob("*.pids") for number in file.stem.split("-")]


def is_running(process):
    state = subprocess.run(["ps", "-o", "state=", "-p", str(process)], capture_output=True, text=True).stdout
    return state.strip() not in ("", "Z")


def assert_none_is_left():
    assert noted_processes()
    wait_until(lambda: not any(map(is_running, noted_processes())))


@pytest.mark.parametrize("name", ["Walk", "GlobalWalk", "BorrowingWalk"])
def test_the_seed_decides_all_whatever_the_workers(shell, name):
    runs = {
        "one": "--workers 1",
        "three": "--workers 3",
        "halves": "--set sampler.alternating=true",
        "other": "--seed 1",
    }
    scores = {out: shell.json(train(name, f"--out {out} {flags}"))["score_mean"] for out, flags in runs.items()}
    assert weights("one") == weights("three") == weights("halves") != weights("other")
    assert scores["one"] == scores["three"] != scores["other"]


@pytest.mark.parametrize("name", ["Walk", "BorrowingWalk", "LockedWalk", "EzWalk", "ForgetfulWalk", "HandleWalk"])
def test_resuming_is_exact(shell, name):
    flags = "--set env.frame_stack=2 --set run.evaluate_at_logs=true"
    shell.run(train(name, f"{flags} --out whole"))
    shell.run(train(name, f"{flags} --out halves").replace("--steps 512", "--steps 256"))
    assert "not exact" not in shell.run("resume halves --steps 512 --workers 3")
    assert weights("halves") == weights("whole")
    assert Path("halves/evaluations.csv").read_text() == Path("whole/evaluations.csv").read_text()


@pytest.mark.parametrize("name", ["LockedWalk", "AgeingWalk", "OutsideWalk"])
def test_resuming_is_exact_after_the_environment_was_seeded_anew(shell, name):
    line = f"train ppo --env gym:problems:{name}-v0 --set algo.epochs=1 --set eval.episodes=0"
    shell.run(f"{line} --steps 14336 --out whole")
    shell.run(f"{line} --steps 10240 --out halves")
    assert "not exact" not in shell.run("resume halves --steps 14336")
    assert weights("halves") == weights("whole")


def test_a_pickle_restores_what_no_seed_decides(shell):
    shell.run(train("SaltedWalk", "--out whole --checkpoint-every 256"))
    shutil.copytree("whole", "halves")
    max(Path("halves/checkpoints").iterdir()).unlink()
    errors = shell.run("resume halves")
    assert "resuming at step 256" in errors and "not exact" not in errors
    assert weights("halves") == weights("whole")


def test_resuming_warns_where_it_cannot_be_exact(shell):
    shell.run(train("WildWalk", "--out run"))
    assert "this is not exact" in shell.run("resume run --steps 1024")


def test_printing_harms_nothing(shell):
    errors = shell.run(faulty("prints", "--json"))
    assert "through Python" in errors and "behind its back" in errors
    assert shell.output.count("\n") == 1
    shell.run(train("Walk", "--out quiet"))
    assert tensors("run") == tensors("quiet")
    assert_none_is_left()


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("raises", ["Traceback", 'problems.py", line', "KeyError: 'the missing key'"]),
        ("dies", ["Python worker 0 (process", "SIGABRT"]),
        ("spins", ["Python worker 0 (process", "silent for 5 s", "env.timeout_seconds"]),
        ("misshapes", ["observation has the shape (5,), but its space has (2,)"]),
        ("overflows", ["observation is not finite"]),
    ],
)
def test_a_fault_ends_the_run_and_is_named(shell, fault, words):
    errors = shell.run(faulty(fault, "--set env.timeout_seconds=5 --workers 1"), status=1)
    assert all(word in errors for word in ["environment 0 (gym:problems:Faulty-v0)", *words]), errors
    assert_none_is_left()


def test_a_run_that_timed_out_is_resumed_with_a_longer_limit(shell):
    shell.run(faulty("dawdles", "--set env.timeout_seconds=1.5 --set eval.episodes=0 --workers 4"), status=1)
    config = Path("run/config.toml")
    config.write_text(config.read_text().replace("timeout_seconds = 1.5", "timeout_seconds = 60"))
    assert shell.json("resume run")["steps"] == 512


def test_no_worker_outlives_a_run_that_is_killed(shell):
    run = shell.start(faulty("spins", "--workers 2"))
    wait_until(lambda: len(noted_processes()) == 4)
    run.kill()
    run.wait()
    assert_none_is_left()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_every_process_stops_the_run_with_a_checkpoint(shell, number):
    run = shell.start(faulty("prints", "--workers 1").replace("--steps 512", "--steps 1e9"))
    wait_until(noted_processes)
    os.killpg(os.getpgid(noted_processes()[0]), number)
    os.killpg(run.pid, number)
    output, _ = run.communicate(timeout=120)
    assert run.returncode == 128 + number
    assert "rlburn resume run" in output


def test_what_is_missing_is_named(shell):
    assert "pip install gymnasium" in shell.run(train("Walk"), status=2, RLBURN_PYTHON="./no-such-python")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "bare"], check=True)
    assert "-m pip install --upgrade gymnasium" in shell.run(train("Walk"), status=2, RLBURN_PYTHON="bare/bin/python")
    assert "no module `absent`" in shell.run("train ppo --env gym:absent:Walk-v0", status=2)
    assert "gym:MODULE:ID" in shell.run("train ppo --env gym:Walk-v0", status=2)
    assert "`gym:LunarLander-v3`" in shell.run("train ppo --env LunarLander-v3", status=2)
    assert "gravty" in shell.run("train ppo --env gym:Pendulum-v1 --set env.kwargs.gravty=1", status=2)
    assert not Path("runs").exists()
