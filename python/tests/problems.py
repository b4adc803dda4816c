"""Small environments whose answers are known. Each is registered under its class's name, as `Name-v0`."""

import os
import random
import subprocess
import sys
import threading
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.utils import EzPickle


def register(cls):
    gym.register(f"{cls.__name__}-v0", cls)
    return cls


@register
class Walk(gym.Env):
    """Every observation and reward is random, and episodes end in both ways. A move is legal unless it repeats."""

    observation_space = spaces.Box(-np.inf, np.inf, (2,), np.float64)
    action_space = spaces.Discrete(3, start=-1)

    def noise(self):
        return self.np_random.normal()

    def shown(self):
        return np.array([self.place, self.time / 10]), {"action_mask": np.arange(-1, 2) != self.last}

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.time, self.last = self.noise() / 4, 0, None
        return self.shown()

    def step(self, action):
        assert action != self.last and self.action_space.contains(action)
        self.place, self.time, self.last = self.place + action / 2 + self.noise() / 2, self.time + 1, action
        observation, info = self.shown()
        return observation, self.place, abs(self.place) > 1.5, self.time == 7, info | {"clock": {"time": self.time}}


@register
class GlobalWalk(Walk):
    def __init__(self):
        self.bias = random.random()

    def noise(self):
        return np.random.normal() + random.gauss(0, 1) / 9 + self.bias / 9


@register
class LockedWalk(GlobalWalk):
    """It cannot be pickled."""

    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()


@register
class EzWalk(Walk, EzPickle):
    def __init__(self):
        EzPickle.__init__(self)


@register
class ForgetfulWalk(Walk):
    def __getstate__(self):
        return vars(self) | {"place": 0.0}


SIMULATOR = {}


@register
class HandleWalk(Walk):
    """Its pickle has only a handle on what is elsewhere."""

    def __init__(self):
        self.handle = f"{os.getpid()} {len(SIMULATOR)}"
        SIMULATOR[self.handle] = 0.0

    place = property(lambda self: SIMULATOR[self.handle] + 0, lambda self, place: self.move(place))

    def move(self, place):
        SIMULATOR[self.handle] += place - SIMULATOR[self.handle]


@register
class SaltedWalk(Walk):
    """Only a pickle restores it."""

    def __init__(self):
        self.salt = random.SystemRandom().random()
        self.steps = 0

    def noise(self):
        return super().noise() + self.salt / 1000

    def step(self, action):
        self.steps += 1
        observation, *outcome, info = super().step(action)
        return observation, *outcome, info | {"salt": self.salt, "steps": self.steps}


@register
class AgeingWalk(Walk):
    """What it remembers shows only after 15,000 samples."""

    age = 0

    def noise(self):
        self.age += 1
        return super().noise() + (self.age > 15_000)


TABLE = np.random.normal(size=3)


@register
class BorrowingWalk(Walk):
    """It samples from its class's space, from a method of the global generator, and as it is imported."""

    def __init__(self):
        self.normal = np.random.normal

    def noise(self):
        return TABLE[self.action_space.sample()] / 9 + self.normal()


@register
class OutsideWalk(Walk):
    """Its state is in a module's global, so there can be only one in a process."""

    place = property(lambda self: SIMULATOR["place"], lambda self, place: SIMULATOR.update(place=place))


@register
class WildWalk(LockedWalk):
    """It can be neither pickled nor replayed."""

    def noise(self):
        return random.SystemRandom().gauss(0, 1)


@register
class Loop(gym.Env):
    """From 0, action 0 pays 1 and is truncated in state 1. From 1, all actions pay 2 and terminate. Episodes start in
    either. With γ = 0.5, Q is [[2, 0], [2, 2]], unless a truncation or a reset is mishandled."""

    observation_space = spaces.Discrete(2)
    action_space = spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(2))
        return self.state, {}

    def step(self, action):
        if self.state == 0 and action == 0:
            return 1, 1.0, False, True, {}
        return 0, 2.0 * self.state, True, False, {}


def picture(cue, shape, axis):
    """Noise that is brighter in one channel."""
    image = np.random.randint(0, 40, shape, np.uint8)
    np.moveaxis(image, axis, 0)[cue] += 200
    return image


def dictionary(cue):
    return {"noise": np.float16([0.5]), "inner": (7, {"cue": cue + 4}), "view": np.ones((6, 6, 3), np.uint8)}


# Each space, and how it shows a cue of 0 or 1.
OBSERVATIONS = {
    "float64": (spaces.Box(-1, 1, (2, 2), np.float64), lambda cue: np.eye(2) * (2 * cue - 1)),
    "scalar": (spaces.Box(0, 1, (), np.float32), np.float32),
    "int16": (spaces.Box(-3, 3, (1,), np.int16), lambda cue: np.int16([2 * cue - 1])),
    "bool": (spaces.Box(0, 1, (2,), bool), lambda cue: np.arange(2) == cue),
    "channels_last": (spaces.Box(0, 255, (5, 6, 3), np.uint8), lambda cue: picture(cue, (5, 6, 3), -1)),
    "channels_first": (spaces.Box(0, 255, (3, 5, 6), np.uint8), lambda cue: picture(cue, (3, 5, 6), 0)),
    "grey": (spaces.Box(0, 255, (5, 6), np.uint8), lambda cue: picture(cue, (5, 6), 0)),
    "stacked": (spaces.Box(0, 255, (2, 5, 6, 3), np.uint8), lambda cue: picture(cue, (2, 5, 6, 3), -1)),
    "discrete": (spaces.Discrete(2, start=-5), lambda cue: cue - 5),
    "multi_discrete": (spaces.MultiDiscrete([[2, 3]], start=[[1, -1]]), lambda cue: np.array([[1 + cue, -1]])),
    "multi_binary": (spaces.MultiBinary([1, 2]), lambda cue: np.int8([[cue, 1]])),
    "tuple": (spaces.Tuple([spaces.Discrete(9), spaces.Discrete(2)]), lambda cue: (8, cue)),
    "dict": (
        spaces.Dict(
            noise=spaces.Box(0, 1, (1,), np.float16),
            inner=spaces.Tuple([spaces.Discrete(8), spaces.Dict(cue=spaces.Discrete(2, start=4))]),
            view=spaces.Box(0, 255, (6, 6, 3), np.uint8),
        ),
        dictionary,
    ),
}

# Each space, and whether an action names a cue.
ACTIONS = {
    "discrete": (spaces.Discrete(3, start=10), lambda action, cue: action == 11 + cue),
    "multi_discrete": (spaces.MultiDiscrete([2, 2], start=[5, -1]), lambda action, cue: [*action] == [5 + cue, -cue]),
    "multi_binary": (spaces.MultiBinary(2), lambda action, cue: [*action] == [cue, 1 - cue]),
    "float64": (spaces.Box(0.1, 0.7, (1, 2), np.float64), lambda action, cue: (action[0, 1] > 0.4) == cue),
    "int32": (spaces.Box(3, 4, (1,), np.int32), lambda action, cue: action[0] == 3 + cue),
    "tuple": (spaces.Tuple([spaces.Discrete(2), spaces.MultiBinary(1)]), lambda action, cue: action[1][0] == cue),
    "dict": (
        spaces.Dict(turn=spaces.Box(-1, 1, (2,)), push=spaces.Box(5, 7, (1,))),
        lambda action, cue: (action["push"][0] > 6) == cue,
    ),
}


@register
class Cue(gym.Env):
    """Naming the cue pays 1. With a `delay`, that must be done so many steps after it was shown."""

    def __init__(self, observations="discrete", actions="discrete", delay=0):
        self.observation_space, self.show = OBSERVATIONS[observations]
        self.action_space, self.names = ACTIONS[actions]
        self.delay = delay

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.time = int(self.np_random.integers(2)), 0
        return self.show(self.cue), {}

    def step(self, action):
        assert self.action_space.contains(action), repr(action)
        self.time += 1
        is_over = self.time > self.delay
        return self.show(0), float(is_over and self.names(action, self.cue)), is_over, False, {}


@register
class Doors(gym.Env):
    """Door i pays i, and two of the four are open. `source` says where the mask is."""

    action_space = spaces.Discrete(4)

    def __init__(self, source):
        self.source = source
        self.observation_space = spaces.Discrete(1)
        if source == "observation":
            self.observation_space = spaces.Dict(observation=spaces.Discrete(1), action_mask=spaces.MultiBinary(4))
        if source == "method":
            self.action_masks = lambda: self.mask.astype(bool).tolist()

    def shown(self):
        observation = {"observation": 0, "action_mask": self.mask} if self.source == "observation" else 0
        return observation, {"action_mask": self.mask} if self.source == "info" else {}

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.mask = self.np_random.permutation(np.int8([1, 1, 0, 0]))
        return self.shown()

    def step(self, action):
        assert self.mask[action]
        is_best = action == np.flatnonzero(self.mask).max()
        self.mask = np.zeros(4, np.int8)
        observation, info = self.shown()
        return observation, float(action), True, False, info | {"is_best": is_best}


@register
class Echo(Walk):
    """Writes the keywords that it was made with to a file."""

    def __init__(self, file, **keywords):
        Path(file).write_text(repr(keywords))


@register
class Faulty(Walk):
    """Does something at its 20th step. It notes its process, and one that it starts, in a `folder`."""

    def __init__(self, fault, folder=None):
        self.fault, self.folder, self.steps = fault, folder, 0

    def step(self, action):
        self.steps += 1
        if self.steps == 20 and self.folder:
            child = subprocess.Popen(["sleep", "600"])
            Path(self.folder, f"{os.getpid()}-{child.pid}.pids").touch()
        return getattr(self, self.fault)(action) if self.steps == 20 else super().step(action)

    def prints(self, action):
        print("through Python")
        os.write(1, b"behind its back\n")
        assert sys.stdin.read() == ""
        return super().step(action)

    def raises(self, action):
        return {}["the missing key"]

    def dies(self, action):
        os.abort()

    def spins(self, action):
        """In C, with the GIL."""
        return sum(range(10**15))

    def dawdles(self, action):
        time.sleep(2)
        return super().step(action)

    def misshapes(self, action):
        return np.zeros(5), *super().step(action)[1:]

    def overflows(self, action):
        return np.float64([0, np.nan]), *super().step(action)[1:]


@register
class Wordy(gym.Env):
    observation_space = spaces.Dict(mission=spaces.Text(9))
    action_space = spaces.Discrete(2)


@register
class Mixed(Walk):
    action_space = spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1)])


@register
class Torques(gym.Env):
    """Has the spaces of the recorded archives that take continuous actions."""

    observation_space = spaces.Box(-30, 50, (3,), np.float64)
    action_space = spaces.Box(np.float32([-2, 0.5]), np.float32([2, 0.75]))

    def reset(self, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 1.0, True, False, {}


@register
class Gears(Torques):
    """Has those of the archives that take a choice."""

    action_space = spaces.Discrete(3)


class Spaces(gym.Env):
    """Shows noise, and pays nothing."""

    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 0.0, False, False, {}
