#!/usr/bin/env python3
"""Make the real Stable-Baselines3 learn from given weights, steps and noise, and print its losses and new weights.

`rlburn/tests/front_door/sb3_updates.rs` gives the case as JSON on standard input, and says how to run this.
"""

import json
import sys
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

import gymnasium as gym
import numpy as np
import torch
from sb3_contrib import TQC
from stable_baselines3 import DDPG, PPO, SAC, TD3
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import ReplayBufferSamples
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

Case = dict[str, Any]
NOISE = "torch.distributions.normal._standard_normal"


class Replayed(gym.Env):  # type: ignore[misc]
    """Plays back recorded steps, whatever the actions are."""

    def __init__(self, steps: list[Case], actions: int) -> None:
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (3,), np.float32)
        self.action_space = gym.spaces.Box(-1, 1, (actions,), np.float32)
        self.steps = steps

    def reset(self, **_: Any) -> tuple[Any, Case]:
        return np.array(self.steps[0]["observation"] if self.steps else [0, 0, 0], np.float32), {}

    def step(self, _: Any) -> tuple[Any, float, bool, bool, Case]:
        step = self.steps.pop(0)
        return np.array(step["next_observation"], np.float32), step["reward"], False, step["truncated"], {}


def linear_layers(*modules: torch.nn.Module) -> list[torch.nn.Linear]:
    return [layer for module in modules for layer in module.modules() if isinstance(layer, torch.nn.Linear)]


def network(name: str, layers: list[torch.nn.Linear]) -> Iterator[tuple[str, list[torch.Tensor]]]:
    for index, layer in enumerate(layers):
        yield f"{name}.head.model.{2 * index}.weight", [layer.weight]
        yield f"{name}.head.model.{2 * index}.bias", [layer.bias]


def parameters(model: Any) -> dict[str, list[torch.Tensor]]:
    """The tensors that each of rlburn's is made of, by its key."""
    policy = model.policy
    if isinstance(model, PPO):
        actor = network("networks.0", linear_layers(policy.mlp_extractor.policy_net, policy.action_net))
        critic = network("networks.1", linear_layers(policy.mlp_extractor.value_net, policy.value_net))
        return dict([*actor, *critic, ("networks.log_std", [policy.log_std])])
    found: dict[str, list[torch.Tensor]] = {}
    for index, critic in enumerate(policy.critic.q_networks):
        found.update(network(f"critics.{index}", linear_layers(critic)))
    if isinstance(model, TD3):
        return found | dict(network("actor", linear_layers(policy.actor)))
    found.update(network("actor", linear_layers(policy.actor.latent_pi, policy.actor.mu)))
    found["actor.head.model.4.weight"].append(policy.actor.log_std.weight)
    found["actor.head.model.4.bias"].append(policy.actor.log_std.bias)
    return found | {"temperature.log_alpha": [model.log_ent_coef]}


def set_weights(model: Any, weights: Case) -> None:
    for key, tensors in parameters(model).items():
        for tensor, values in zip(tensors, torch.tensor(weights[key]).chunk(len(tensors)), strict=True):
            tensor.data.copy_(values.view_as(tensor))
    for name in ("actor", "critic"):
        if hasattr(model, f"{name}_target"):
            getattr(model, f"{name}_target").load_state_dict(getattr(model, name).state_dict())


def outcome(model: Any, names: dict[str, str]) -> Case:
    logged = model.logger.name_to_value
    metrics = {
        ours: float(logged.pop(f"train/{theirs}")) for ours, theirs in names.items() if f"train/{theirs}" in logged
    }
    weights = {
        key: [round(value, 7) for tensor in tensors for value in tensor.flatten().tolist()]
        for key, tensors in parameters(model).items()
    }
    return {"metrics": metrics, "weights": weights}


def off_policy(case: Case) -> Iterator[Case]:
    algorithm = {"sac": SAC, "tqc": TQC, "td3": TD3, "ddpg": DDPG}[case["algorithm"]]
    policy_kwargs = {"net_arch": [6, 5]} | ({"n_quantiles": 5} if algorithm is TQC else {})
    model = algorithm("MlpPolicy", Replayed([], 2), learning_rate=0.01, tau=0.3, policy_kwargs=policy_kwargs)
    model.set_logger(Logger(None, []))
    set_weights(model, case["weights"])
    for update in case["updates"]:
        columns = {name: torch.tensor(values).view(case["rows"], -1) for name, values in update.items()}
        batch = ReplayBufferSamples(
            columns["observation"],
            columns["action"],
            columns["next_observation"],
            (columns["discount"] == 0).float(),
            columns["reward"],
        )
        noise = columns["target_noise"]
        with (
            patch.object(model.replay_buffer, "sample", return_value=batch),
            patch(NOISE, side_effect=[columns["actor_noise"], noise]),
            patch.object(torch.Tensor, "normal_", lambda _, mean, std, noise=noise: mean + std * noise),
        ):
            model.train(gradient_steps=1, batch_size=case["rows"])
        yield outcome(model, {"loss": "critic_loss", "actor_loss": "actor_loss", "alpha_loss": "ent_coef_loss"})


def ppo(case: Case) -> Iterator[Case]:
    envs = DummyVecEnv([lambda steps=steps: Replayed(steps, 1) for steps in case["steps"]])
    model = PPO(
        "MlpPolicy",
        VecNormalize(envs, norm_obs=False, clip_reward=1.5),
        learning_rate=0.01,
        n_steps=case["horizon"],
        batch_size=case["horizon"] * envs.num_envs,
        policy_kwargs={"net_arch": [6, 5]},
        ent_coef=0.01,
        **case["settings"],
    )
    model.set_logger(Logger(None, []))
    set_weights(model, case["weights"])
    actions = iter(torch.tensor(case["actions"]).view(-1, envs.num_envs, 1))
    for _ in range(case["batches"]):
        with patch.object(torch.distributions.Normal, "rsample", lambda _: next(actions)):
            model.learn(case["horizon"] * envs.num_envs, reset_num_timesteps=False)
        yield outcome(model, {"policy_loss": "policy_gradient_loss", "value_loss": "value_loss"})


if __name__ == "__main__":
    given = json.load(sys.stdin)
    outcomes = ppo(given) if given["algorithm"] == "ppo" else off_policy(given)
    print(json.dumps(list(outcomes), separators=(",", ":")))
