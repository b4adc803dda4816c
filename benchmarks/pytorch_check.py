#!/usr/bin/env python3
"""Train each kind of network for a moment, load its weights into PyTorch, strictly, and compare the Q-values.

It needs torch and safetensors, and fails if any Q-value differs by more than 1e-4.
"""

import json
import sys
import tempfile
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor, nn

from project import build, json_of

CASES = [
    ("atari-dqn",),
    ("pong",),
    ("atari-dqn", "model.categorical=true", "env.preprocessing=rlpyt", "model.paddings=0,1,1"),
    ("atari-dqn", "model.normalize_conv_out=true"),
    ("atari-rainbow",),
    ("atari-der",),
    ("atari-r2d1",),
    ("cartpole-dqn",),
    ("cartpole-c51",),
    ("cartpole-r2d1",),
]
SHORT = ("run.steps=800", "algo.warmup_steps=400", "algo.batch_size=4", "sampler.envs=2", "eval.episodes=0")

Settings = dict[str, Any]


def holder(**parts: nn.Module) -> nn.Module:
    return nn.ModuleDict(parts)


def linear(inputs: int, outputs: int, noisy: bool, bias: bool = True) -> nn.Module:
    """A noisy layer acts with its mean weights, so its sigmas are only held."""
    layer = nn.Linear(inputs, outputs, bias)
    for name, mean in list(layer.named_parameters()) if noisy else []:
        layer.register_parameter(f"{name}_sigma", nn.Parameter(torch.zeros_like(mean)))
    return layer


def mlp(sizes: Sequence[int], noisy: bool, ends_in_relu: bool = False) -> nn.Module:
    layers = [part for inputs, outputs in pairwise(sizes) for part in (linear(inputs, outputs, noisy), nn.ReLU())]
    return holder(model=nn.Sequential(*(layers if ends_in_relu else layers[:-1])))


class Head(nn.Module):
    """From features to Q-values."""

    def __init__(self, inputs: int, actions: int, model: Settings) -> None:
        super().__init__()
        self.settings, self.atoms = model, model["atoms"] if model["categorical"] else 1
        sizes, noisy = [inputs, *model["hidden_sizes"]], model["noisy"]
        if model["dueling"]:
            self.advantage_hidden = mlp(sizes, noisy, ends_in_relu=True)
            self.advantage_out = linear(sizes[-1], actions * self.atoms, noisy, bias=False)
            self.advantage_bias = nn.Parameter(torch.zeros(self.atoms))
            self.value = mlp([*sizes, self.atoms], noisy)
        elif model["categorical"]:
            self.mlp = mlp([*sizes, actions * self.atoms], noisy)
        else:
            self.model = mlp([*sizes, actions], noisy).model

    def forward(self, features: Tensor) -> Tensor:
        if self.settings["dueling"]:
            advantage = self.advantage_out(self.advantage_hidden.model(features)).unflatten(1, (-1, self.atoms))
            outputs = self.value.model(features)[:, None] + advantage - advantage.mean(1, keepdim=True)
        else:
            outputs = (self.mlp if self.atoms > 1 else self).model(features).unflatten(1, (-1, self.atoms))
        if self.atoms == 1:
            return outputs[..., 0]
        return outputs.softmax(2) @ torch.linspace(self.settings["v_min"], self.settings["v_max"], self.atoms)


def q_values(path: Path, observations: Tensor) -> Tensor:
    """Build the module that a file's metadata describes, load the file, and take one step from an episode's start."""
    with safe_open(path, "pt") as file:
        metadata = json.loads(file.metadata()["rlburn"])
    model, actions, net = metadata["model"], metadata["env"]["actions"], nn.Module()
    sees_images, torso = observations.dim() == 4, nn.Sequential()
    if sees_images:
        channels = pairwise([observations.shape[1], *model["channels"]])
        for sizes, *shape in zip(channels, model["kernel_sizes"], model["strides"], model["paddings"], strict=True):
            torso.extend(nn.Sequential(nn.Conv2d(*sizes, *shape), nn.ReLU()))
        net.conv, observations = holder(conv=torso), observations / 255
    width = torso(observations)[0].numel()
    if model["normalize_conv_out"]:
        net.conv_rms = nn.ParameterDict({"mean": torch.zeros(1), "var": torch.ones(1), "count": torch.zeros(())})
    if model["recurrent"]:
        fc = mlp([width, model["fc_size"]], noisy=False, ends_in_relu=True)
        net.add_module(*(("conv", holder(conv=net.conv, head=fc)) if sees_images else ("fc", fc)))
        net.lstm, width = nn.LSTM(model["fc_size"] + actions + 1, model["lstm_size"]), model["lstm_size"]
    head = Head(width, actions, model)
    net.add_module("q_mlp" if model["normalize_conv_out"] else "head", head)
    (net if sees_images or model["recurrent"] else head).load_state_dict(load_file(path), strict=True)

    features = torso(observations).flatten(1)
    if model["normalize_conv_out"]:
        features = (0.29 * features / net.conv_rms["var"].clamp(min=1e-6).sqrt()).clamp(0, 10)
    if model["recurrent"]:
        action_0_and_no_reward = torch.eye(1, actions + 1).expand(len(features), -1)
        features = net.lstm(torch.cat([fc.model(features), action_0_and_no_reward], 1)[None])[0][0]
    return head(features)


def difference(rlburn: Path, folder: Path, preset: str, *changes: str) -> float:
    flags = [flag for change in SHORT + changes for flag in ("--set", change)]
    if json_of(rlburn, "train", preset, "--json", "--out", folder, *flags)["updates"] == 0:
        raise SystemExit(f"{preset} made no update")
    with safe_open(folder / "model.safetensors", "pt") as file:
        shape = (8, *json.loads(file.metadata()["rlburn"])["env"]["observation_shape"])
    rng = np.random.default_rng(0)
    observations = rng.integers(0, 256, shape, np.uint8) if len(shape) == 4 else rng.random(shape, np.float32)
    np.save(folder / "observations.npy", observations)
    ours = torch.tensor(json_of(rlburn, "predict", folder, "--json", "--obs", folder / "observations.npy")["q"])
    with torch.no_grad():
        return float((q_values(folder / "model.safetensors", torch.from_numpy(observations)) - ours).abs().max())


def main() -> None:
    rlburn, worst = build(), 0.0
    for case in CASES:
        with tempfile.TemporaryDirectory() as folder:
            found = difference(rlburn, Path(folder), *case)
        print(f"{found:.1e}  {' '.join(case)}")
        worst = max(worst, found)
    sys.exit(int(not worst <= 1e-4))


if __name__ == "__main__":
    main()
