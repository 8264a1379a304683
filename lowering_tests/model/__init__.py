"""Checks a whole model: what falls back, and which op is wrong."""

from lowering_tests.model.entry import check_model
from lowering_tests.model.report import Call, Culprit, OpCount
from lowering_tests.model.text import ModelReport

__all__ = ["Call", "Culprit", "ModelReport", "OpCount", "check_model"]
