"""Kernels and graph passes with planted faults, written without sight of the input generators."""
