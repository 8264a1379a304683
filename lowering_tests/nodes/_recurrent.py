"""Cases for recurrent layers with 5 input features and 7 hidden ones."""

from typing import Any

import torch

from lowering_tests import inputs

FEATURES, HIDDEN = 5, 7
STEPS, BATCH = 4, 3

SETTINGS: dict[str, dict[str, Any]] = {
    "layers": {"num_layers": 3},
    "bidirectional": {"bidirectional": True},
    "batch_first": {"batch_first": True},
    "no_bias": {"bias": False},
    "dropout_is_off_in_eval": {"num_layers": 2, "dropout": 0.5},
    "all_settings": {"num_layers": 2, "bidirectional": True, "batch_first": True, "bias": False},
}


def sequences(batch_first: bool = False) -> torch.Tensor:
    return torch.randn(BATCH, STEPS, FEATURES) if batch_first else torch.randn(STEPS, BATCH, FEATURES)


def state(layer: torch.nn.RNNBase, size: int = HIDDEN) -> torch.Tensor:
    return torch.randn(layer.num_layers * (1 + layer.bidirectional), BATCH, size)


def weights(gates: int) -> list[torch.Tensor]:
    """One layer's two matrices and two biases."""
    return [torch.randn(gates * HIDDEN, *columns) / 2 for columns in ((FEATURES,), (HIDDEN,), (), ())]


def _nan_in_one_sequence() -> torch.Tensor:
    x = sequences()
    x[1, 1, 2] = inputs.NAN
    return x


def _infinities_in_one_step() -> torch.Tensor:
    """They saturate the gates whose two weights agree in sign, and give NaN in the others."""
    x = sequences()
    x[1, 1, :2] = inputs.INF
    return x


SEQUENCES: inputs.Table = {
    "infinity": _infinities_in_one_step,
    "nan": _nan_in_one_sequence,
    "saturated_gates": lambda: sequences() * torch.tensor([[1.0], [1000.0], [1.0]]),
    "strided": lambda: inputs.transposed(STEPS, BATCH, FEATURES),
    "one_step": lambda: torch.randn(1, BATCH, FEATURES),
    "many_steps": lambda: torch.randn(19, BATCH, FEATURES),
}
