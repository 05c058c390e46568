"""Runs a plug-in under known random numbers, so that every job and every later gallery gets the same."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

import numpy as np
import torch

# All threads share the generators, and `simon inspect` answers requests in several.
_GENERATORS_LOCK = RLock()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed Python's, NumPy's and torch's generators for the block, and restore them afterwards."""
    with _GENERATORS_LOCK, torch.random.fork_rng([]):
        python_state, numpy_state = random.getstate(), np.random.get_state()
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
