"""The global generators of `random` and `numpy.random`, of which each environment has its own."""

import random
from typing import ClassVar

import numpy as np


class GlobalStreams:
    """Without these, what an environment sampled would depend on which others share its worker."""

    installed: ClassVar["GlobalStreams | None"] = None

    def __init__(self, seed: int) -> None:
        # Another seed than the environment's own, which it may hand to a generator of the same kind.
        self.python = random.Random(f"global {seed}").getstate()
        self.numpy = np.random.MT19937(np.random.SeedSequence(seed, spawn_key=[1]))

    def install(self) -> None:
        # This also forgets the spare of the last pair of normal samples, so it is done even if nothing else is.
        np.random.set_bit_generator(self.numpy)  # type: ignore[attr-defined]
        if GlobalStreams.installed is not self:
            GlobalStreams.put_away()
            random.setstate(self.python)
            GlobalStreams.installed = self

    @staticmethod
    def put_away() -> None:
        """Brings the installed ones up to date, and leaves none installed."""
        if GlobalStreams.installed is not None:
            GlobalStreams.installed.python = random.getstate()
            GlobalStreams.installed = None
