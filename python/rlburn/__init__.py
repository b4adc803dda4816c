"""Fast deep reinforcement learning for Gymnasium's environments and Atari games.

>>> agent = rlburn.train("ppo", env="LunarLander-v3", steps=300_000, out="runs/lander")
>>> action, state = agent.predict(observation, deterministic=True)
"""

from . import _native
from ._agent import Agent, load
from ._training import Evaluation, evaluate, resume, train

__all__ = ["Agent", "Evaluation", "evaluate", "load", "resume", "train"]
__version__ = _native.VERSION
