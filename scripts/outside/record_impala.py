#!/usr/bin/env python3
"""Make PyTorch take DQN's updates with IMPALA's torso from given weights and batches, and print the last weights.

`rlburn/tests/front_door/impala_updates.rs` gives the case as JSON on standard input, and says how to run this.
"""

import json
import sys
from typing import Any

import torch
from torch import Tensor, nn

Case = dict[str, Any]


class Block(nn.Module):
    def __init__(self, width: int, spectral_norm: bool) -> None:
        super().__init__()
        convolutions = [nn.Conv2d(width, width, 3, padding=1) for _ in range(2)]
        self.first, self.second = map(nn.utils.spectral_norm, convolutions) if spectral_norm else convolutions

    def forward(self, features: Tensor) -> Tensor:
        return features + self.second(self.first(features.relu()).relu())


class Stage(nn.Module):
    def __init__(self, inputs: int, width: int, torso: Case) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, width, 3, padding=1)
        self.blocks = nn.Sequential(*(Block(width, torso["spectral_norm"]) for _ in range(torso["blocks"])))

    def forward(self, features: Tensor) -> Tensor:
        return self.blocks(nn.functional.max_pool2d(self.conv(features), 3, 2, 1))


class Network(nn.Module):
    def __init__(self, case: Case) -> None:
        super().__init__()
        torso = case["torso"]
        sizes = zip([case["image"][0], *torso["channels"]], torso["channels"], strict=False)
        self.torso = nn.ModuleDict({"stages": nn.Sequential(*(Stage(*size, torso) for size in sizes))})
        self.pool = nn.MaxPool2d(3, 2, 1) if torso["final_pool"] else nn.Identity()
        first, second = (case["weights"][f"model.{layer}.weight"]["shape"] for layer in (0, 2))
        self.model = nn.Sequential(nn.Linear(*reversed(first)), nn.ReLU(), nn.Linear(*reversed(second)))

    def forward(self, pixels: Tensor) -> Tensor:
        return self.model(self.pool(self.torso["stages"](pixels / 255).relu()).flatten(1))

    def by_our_keys(self) -> dict[str, Tensor]:
        """PyTorch finds `weight_v` anew in each pass, so rlburn does not keep it."""
        tensors = self.state_dict().items()
        return {
            key.replace("weight_orig", "weight").replace("weight_u", "spectral_norm.u"): tensor
            for key, tensor in tensors
            if not key.endswith("weight_v")
        }


def last_weights(case: Case) -> Case:
    online, target = Network(case), Network(case)
    for key, tensor in online.by_our_keys().items():
        tensor.copy_(torch.tensor(case["weights"][key]["values"]).view_as(tensor))
    adam = torch.optim.Adam(online.parameters(), 0.3, eps=1.0)
    target_state = {}
    for number, columns in enumerate(case["batches"]):
        if number % 2 == 0:
            target_state = {key: tensor.clone() for key, tensor in online.state_dict().items()}
        # A pass of the target keeps no step of the power iteration.
        target.load_state_dict(target_state)
        batch = {name: torch.tensor(values) for name, values in columns.items()}
        now, following = (batch[name].view(-1, *case["image"]) for name in ("observation", "next_observation"))
        with torch.no_grad():
            returns = batch["reward"] + batch["discount"] * target(following).amax(1)
        loss = nn.functional.huber_loss(online(now).gather(1, batch["action"][:, None])[:, 0], returns)
        adam.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(online.parameters(), 10)
        adam.step()
    return {
        key: [round(value, 7) for value in tensor.flatten().tolist()] for key, tensor in online.by_our_keys().items()
    }


if __name__ == "__main__":
    print(json.dumps(last_weights(json.load(sys.stdin)), separators=(",", ":")))
