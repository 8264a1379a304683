"""Decides whether a result is right: eager for the answer, and a derived budget for rounding."""
