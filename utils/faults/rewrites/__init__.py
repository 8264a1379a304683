"""Wrong graph rewrites, to plant in a correct backend. A model wrote them without sight of the tester they measure.

Each is a sound optimisation with one condition forgotten.
"""

from . import algebra, effects, folding, fusions, memory, merges, moves, subexpressions
from .common import Rewrite

REWRITES: list[Rewrite] = [
    rewrite
    for module in (fusions, merges, moves, algebra, subexpressions, effects, memory, folding)
    for rewrite in module.rule.rewrites
]

__all__ = ["REWRITES", "Rewrite"]
