#!/usr/bin/env python3
"""Have the trainers of Sony's nnabla-rl take one batch with given weights, and print their loss and its gradients.

`rlburn/tests/front_door/dqn_losses.rs` gives the case as JSON on standard input, and says how to run this.
"""

import json
import sys
from contextlib import redirect_stdout
from types import SimpleNamespace
from typing import Any

import numpy as np

with redirect_stdout(sys.stderr):
    import nnabla as nn
    import nnabla.functions as nf
    from nnabla.solvers import Sgd
    from nnabla_rl import models
    from nnabla_rl.model_trainers import q_value_trainers as trainers
    from nnabla_rl.model_trainers.model_trainer import TrainingBatch

CASE: dict[str, Any] = json.load(sys.stdin)
ROWS, ACTIONS, QUANTILES, KAPPA = (CASE[key] for key in ("rows", "actions", "quantiles", "kappa"))


def parameter(network: str, key: str) -> Any:
    tensor = CASE[network][key]
    values = np.array(tensor["values"], np.float32).reshape(tensor["shape"])
    with nn.parameter_scope(network):
        return nn.parameter.get_parameter_or_create(key, values.shape, values)


def linear(network: str, layer: str, inputs: Any) -> Any:
    weight, bias = (parameter(network, f"{layer}.{part}") for part in ("weight", "bias"))
    return nf.affine(inputs, nf.transpose(weight, (1, 0)), bias, base_axis=inputs.ndim - 1)


def head(network: str, features: Any) -> Any:
    return linear(network, "model.2", nf.relu(linear(network, "model.0", features)))


class Scalar(models.DiscreteQFunction):  # type: ignore[misc]
    def all_q(self, s: Any) -> Any:
        return head(self.scope_name, s)


class Fixed(models.DiscreteQuantileDistributionFunction):  # type: ignore[misc]
    def all_quantiles(self, s: Any) -> Any:
        return nf.reshape(head(self.scope_name, s), (-1, ACTIONS, QUANTILES))


class Implicit(models.DiscreteStateActionQuantileFunction):  # type: ignore[misc]
    """It takes the levels that rlburn's network sampled."""

    def sample_tau(self, shape: Any) -> Any:
        levels = np.array(CASE[f"{self.scope_name}_levels"], np.float32)
        return nn.Variable.from_numpy_array(levels.reshape(ROWS, QUANTILES)[: shape[0]])

    def _sample_risk_measured_tau(self, shape: Any) -> Any:
        return self.sample_tau(shape)

    def all_quantile_values(self, s: Any, tau: Any) -> Any:
        frequencies = nf.reshape(nf.arange(1, CASE["cosines"] + 1), (1, 1, -1))
        cosines = nf.cos(np.pi * frequencies * nf.reshape(tau, (-1, QUANTILES, 1)))
        embedding = nf.relu(linear(self.scope_name, "level_embedding.linear", cosines))
        return head(self.scope_name, embedding * nf.reshape(s, (s.shape[0], 1, -1)))


def parts(algorithm: str) -> tuple[Any, Any, Any]:
    """The online and target networks, the trainer's class, and its settings."""
    names = ("online", "target")
    implicit = [Implicit(name, ACTIONS, QUANTILES) for name in names]
    levels = {"N": QUANTILES, "N_prime": QUANTILES, "K": QUANTILES, "kappa": KAPPA}
    # Its Huber loss is twice the usual one.
    huber = {"loss_type": "huber", "huber_delta": KAPPA, "q_loss_scalar": 0.5}
    return {
        "qr-dqn": (
            [Fixed(name, ACTIONS, QUANTILES) for name in names],
            trainers.QRDQNQTrainer,
            trainers.QRDQNQTrainerConfig(num_quantiles=QUANTILES, kappa=KAPPA),
        ),
        "iqn": (implicit, trainers.IQNQTrainer, trainers.IQNQTrainerConfig(**levels)),
        "m-dqn": (
            [Scalar(name) for name in names],
            trainers.MunchausenDQNQTrainer,
            trainers.MunchausenDQNQTrainerConfig(tau=CASE["temperature"], **huber),
        ),
        "m-iqn": (
            implicit,
            trainers.MunchausenIQNQTrainer,
            trainers.MunchausenIQNQTrainerConfig(tau=CASE["temperature"], **levels),
        ),
    }[algorithm]


def record() -> dict[str, Any]:
    columns = {name: np.array(values, np.float32).reshape(ROWS, -1) for name, values in CASE["batch"].items()}
    (online, target), trainer_class, config = parts(CASE["algorithm"])
    spaces = SimpleNamespace(state_shape=columns["observation"].shape[1:], action_shape=(1,))
    trainer = trainer_class(online, {"online": Sgd(0.0)}, target, spaces, config)
    batch = TrainingBatch(
        ROWS,
        s_current=columns["observation"],
        a_current=columns["action"],
        reward=columns["reward"],
        gamma=float(columns["discount"].max()),
        non_terminal=columns["discount"] > 0,
        s_next=columns["next_observation"],
        weight=np.ones((ROWS, 1)),
    )
    loss = float(trainer.train(batch)["q_loss"])
    gradients = {
        key: [round(value, 7) for value in parameter("online", key).g.ravel().tolist()] for key in CASE["online"]
    }
    return {"loss": loss, "gradients": gradients}


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        outcome = record()
    print(json.dumps(outcome, separators=(",", ":")))
