"""Random inputs that depend on nothing but their name and `--seed`."""

import hashlib
import random

import numpy as np
import torch

from lowering_tests.run import session


def seed_everything(*identity: object) -> None:
    """Seeds torch, NumPy and `random` from `identity` and the run's seed."""
    text = repr((session.current().settings.seed, *identity))
    seed = int.from_bytes(hashlib.sha256(text.encode()).digest()[:4])
    # `torch.manual_seed` would also queue a call, with a formatted stack, for every accelerator.
    torch.default_generator.manual_seed(seed)
    np.random.seed(seed)
    random.seed(seed)
