"""Chooses the backend for helper calls made from Python: `with session.using(backend) as run:`."""

from lowering_tests.run.session import Session, activated, current, using

__all__ = ["Session", "activated", "current", "using"]
