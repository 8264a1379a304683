"""Layers that several patterns share."""

import torch


def trained_batch_norm(channels: int, low: float = 0.5, high: float = 2.0, eps: float = 1e-5) -> torch.nn.Module:
    """With scales from `low` to `high`. A fresh batch norm is the identity, which any folding gets right."""
    norm = torch.nn.BatchNorm2d(channels, eps).eval()
    statistics = {"running_mean": torch.randn(channels), "running_var": torch.rand(channels) + 0.5}
    affine = {"weight": torch.linspace(low, high, channels), "bias": torch.randn(channels)}
    norm.load_state_dict(norm.state_dict() | statistics | affine)
    return norm
