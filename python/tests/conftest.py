import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pytest

# Settings with which a run of the preset `ppo` takes a moment.
QUICK = {"sampler.envs": 4, "sampler.horizon": 32, "algo.epochs": 2, "run.log_every": 128, "eval.episodes": 4}
QUICK_FLAGS = " ".join(f"--set {name}={value}" for name, value in QUICK.items())


class Shell:
    """Runs the `rlburn` command that was installed with the package."""

    def start(self, line, **variables):
        command = [Path(sys.executable).with_name("rlburn"), *shlex.split(line)]
        variables = os.environ | {"PYTHONPATH": str(Path(__file__).parent)} | variables
        pipe = subprocess.PIPE
        return subprocess.Popen(command, env=variables, stdout=pipe, stderr=pipe, text=True, start_new_session=True)

    def run(self, line, status=0, **variables):
        """Gives standard error, and keeps standard output."""
        process = self.start(line, **variables)
        self.output, errors = process.communicate(timeout=300)
        assert process.returncode == status, errors
        return errors

    def json(self, line):
        self.run(f"{line} --json")
        return json.loads(self.output)


@pytest.fixture
def shell():
    return Shell()


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def weights(run):
    return Path(run, "model.safetensors").read_bytes()


def tensors(run):
    """The weights, without the metadata that names the environment."""
    file = weights(run)
    return file[8 + int.from_bytes(file[:8], "little") :]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
