#!/usr/bin/env python3
"""Have the installed Stable-Baselines3, of any version, save small models and their actions for some observations.

Each case gets a folder with `model.zip` and, unless rlburn is to refuse it, `expected.npz`. The Python package's tests
check those in `python/tests/sb3`, and in the folder that RLBURN_SB3_ARCHIVES names.
"""

import argparse
import importlib
import json
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import stable_baselines3 as sb3
import torch
from stable_baselines3.common import torch_layers
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

VERSION = tuple(int(part) for part in sb3.__version__.split(".")[:2])
gym: Any = importlib.import_module("gymnasium" if VERSION >= (2, 0) else "gym")
spaces = gym.spaces

VECTOR = spaces.Box(-30, 50, (3,), np.float64)
IMAGE = spaces.Box(0, 255, (36, 40, 3), np.uint8)
PARTS = spaces.Dict({"a": spaces.Discrete(3), "b": VECTOR, "c": IMAGE, "d": spaces.MultiBinary(2), "e": IMAGE})
CHOICE = spaces.Discrete(3)
TORQUES = spaces.Box(np.array([-2, 0.5], np.float32), np.array([2, 0.75], np.float32))
SMALL = {"net_arch": [6, 5]}
NATURE = {"features_extractor_kwargs": {"features_dim": 7}}


class Extractor(torch_layers.FlattenExtractor):  # type: ignore[misc]
    """Has no weights that would give it away."""

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return 2 * super().forward(observations)


@dataclass
class Case:
    algorithm: str
    observation: Any
    action: Any
    policy_kwargs: dict[str, Any]
    settings: dict[str, Any] = field(default_factory=dict)
    normalization: dict[str, Any] | None = None


CASES = {
    "dqn": Case("DQN", VECTOR, CHOICE, SMALL),
    "dqn-cnn": Case("DQN", IMAGE, CHOICE, NATURE),
    "dqn-normalized": Case("DQN", VECTOR, CHOICE, SMALL, normalization={}),
    "dqn-elu": Case("DQN", spaces.Discrete(9), CHOICE, SMALL | {"activation_fn": torch.nn.ELU}),
    "ppo": Case("PPO", VECTOR, TORQUES, {"net_arch": [{"pi": [6], "vf": [4, 4]}]}, normalization={"clip_obs": 1.2}),
    "ppo-rewards": Case("PPO", VECTOR, CHOICE, SMALL, normalization={"norm_obs": False}),
    "ppo-cnn": Case("PPO", IMAGE, TORQUES, NATURE),
    "ppo-cnn-mlp": Case("PPO", IMAGE, TORQUES, NATURE | SMALL),
    "ppo-bits": Case("PPO", spaces.MultiDiscrete([3, 4]), spaces.MultiBinary(3), SMALL),
    "ppo-wide": Case("PPO", VECTOR, spaces.Box(-1e6, 1e6, (2,)), SMALL),
    "ppo-sde": Case("PPO", VECTOR, TORQUES, SMALL, {"use_sde": True}),
    "ppo-dict": Case(
        "PPO",
        PARTS,
        TORQUES,
        SMALL | {"features_extractor_kwargs": {"cnn_output_dim": 7}},
        normalization={"norm_obs_keys": ["b"], "epsilon": 10.0},
    ),
    "a2c": Case("A2C", VECTOR, spaces.MultiDiscrete([2, 3]), SMALL | {"activation_fn": torch.nn.GELU}),
    "sac": Case("SAC", VECTOR, TORQUES, SMALL, normalization={}),
    "sac-critics": Case(
        "SAC", VECTOR, TORQUES, {"net_arch": {"pi": [6], "qf": [4, 4]}, "n_critics": 3}, {"ent_coef": 0.2}
    ),
    "sac-cnn": Case("SAC", IMAGE, TORQUES, NATURE | SMALL),
    "tqc": Case("TQC", VECTOR, TORQUES, SMALL | {"n_quantiles": 4}),
    "td3": Case("TD3", VECTOR, TORQUES, SMALL),
    "td3-cnn": Case("TD3", IMAGE, TORQUES, NATURE | SMALL),
    "ddpg": Case("DDPG", VECTOR, TORQUES, SMALL),
    "refused-extractor": Case("PPO", VECTOR, CHOICE, SMALL | {"features_extractor_class": Extractor}),
    "refused-activation": Case("TD3", VECTOR, TORQUES, SMALL | {"activation_fn": torch.nn.LeakyReLU}),
    "refused-sde": Case("SAC", VECTOR, TORQUES, SMALL, {"use_sde": True}),
    "refused-policy": Case("QRDQN", VECTOR, CHOICE, SMALL | {"n_quantiles": 2}),
}


class Noise(gym.Env):  # type: ignore[misc]
    def __init__(self, case: Case) -> None:
        self.observation_space = case.observation
        self.action_space = case.action

    def reset(self, **_: Any) -> Any:
        observation = self.observation_space.sample()
        return (observation, {}) if VERSION >= (2, 0) else observation

    def step(self, _: Any) -> tuple[Any, ...]:
        is_over = np.random.random() < 0.1
        ends = (is_over, False) if VERSION >= (2, 0) else (is_over,)
        return self.observation_space.sample(), 1.0, *ends, {}


def model_of(case: Case, env: Any) -> Any:
    algorithm = getattr(sb3, case.algorithm, None) or getattr(importlib.import_module("sb3_contrib"), case.algorithm)
    policy = (
        "CnnPolicy" if case.observation is IMAGE else "MultiInputPolicy" if case.observation is PARTS else "MlpPolicy"
    )
    size = {"n_steps": 64} if case.algorithm in ("PPO", "A2C") else {"buffer_size": 100}
    model = algorithm(policy, env, policy_kwargs=dict(case.policy_kwargs), seed=0, **size, **case.settings)
    model.learn(64)
    # Actions then depend on the observation, and few values make a small file.
    for tensor in model.policy.parameters():
        fan_in = tensor[0].numel() if tensor.ndim > 1 else 25
        scale = 0.05 if fan_in == 3 and case.normalization is None else 1.5 / fan_in**0.5
        tensor.data.copy_(scale * torch.randint_like(tensor, -1, 2))
    return model


def record(case: Case, folder: Path, is_refused: bool) -> None:
    folder.mkdir(parents=True)
    env = DummyVecEnv([lambda: Noise(case)])
    if case.normalization is not None:
        env = VecNormalize(env, **case.normalization)
    model = model_of(case, env)
    model.save(folder / "model.zip")
    if case.normalization is not None:
        env.save(folder / "vecnormalize.pkl")
    if is_refused:
        return
    case.observation.seed(0)
    each = [case.observation.sample() for _ in range(3 if case.observation in (IMAGE, PARTS) else 20)]
    is_dict = case.observation is PARTS
    batch: Any = {key: np.array([one[key] for one in each]) for key in PARTS.spaces} if is_dict else np.array(each)
    shown = batch if case.normalization is None else env.normalize_obs(batch)
    action, _ = model.predict(shown, deterministic=True)
    inputs = {f"observation.{key}": part for key, part in batch.items()} if is_dict else {"observation": batch}
    np.savez_compressed(folder / "expected.npz", action=action, **inputs)


def trim(path: Path) -> None:
    """Leaves out the optimizers, and what describes the machine or Stable-Baselines3's source."""
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist() if "optimizer" not in name}
    files.pop("system_info.txt", None)
    data = json.loads(files["data"])
    pickled = {name: value for name, value in data.items() if isinstance(value, dict) and ":serialized:" in value}
    for name in pickled.keys() - {"policy_class", "policy_kwargs", "observation_space", "action_space"}:
        data[name] = {":type:": data[name][":type:"]}
    data["policy_class"] = {key: data["policy_class"][key] for key in (":type:", ":serialized:", "__module__")}
    if "policy_kwargs" in pickled:
        del data["policy_kwargs"][":serialized:"]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in (files | {"data": json.dumps(data, indent=4).encode()}).items():
            archive.writestr(zipfile.ZipInfo(name), contents, zipfile.ZIP_DEFLATED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--trim", action="store_true", help="make them fit to be kept with the tests")
    args = parser.parse_args()
    for name in args.cases:
        folder = args.folder / f"{name}-{sb3.__version__}"
        record(CASES[name], folder, name.startswith("refused"))
        if args.trim:
            trim(folder / "model.zip")


if __name__ == "__main__":
    main()
