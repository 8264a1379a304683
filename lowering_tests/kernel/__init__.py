"""Checks one hand-written kernel against a PyTorch function, on inputs that are derived from one example."""
