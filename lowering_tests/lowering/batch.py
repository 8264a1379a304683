"""Runs several jobs through one compile."""

from collections.abc import Sequence

from torch.fx import Graph, Node

from lowering_tests.backends.base import Backend
from lowering_tests.graph.program import Program
from lowering_tests.lowering.execute import execute
from lowering_tests.lowering.job import Job, Outcome


def execute_all(jobs: Sequence[Job], backend: Backend) -> list[Outcome]:
    return [execute(job, backend) for job in jobs]
