"""Hands xdist's workers the same chunks of tests that they look ahead through."""

from functools import cached_property
from typing import Any

from xdist.scheduler import LoadScopeScheduling

from lowering_tests.run.look_ahead import chunk_size


class ChunkScheduling(LoadScopeScheduling):
    @cached_property
    def _chunks(self) -> dict[str, str]:
        assert self.collection is not None
        size = chunk_size(len(self.collection), self.numnodes)
        return {test: str(position // size) for position, test in enumerate(self.collection)}

    def remove_node(self, node: Any) -> str | None:
        """A test that has killed its worker counts as done, or it would kill the next one too."""
        workload = self.assigned_work[node]
        pending = [(tests, test) for tests in workload.values() for test, done in tests.items() if not done]
        if not pending:
            return super().remove_node(node)
        tests, fatal = pending[0]
        tests[fatal] = True
        super().remove_node(node)
        return fatal

    def _split_scope(self, nodeid: str) -> str:
        return self._chunks[nodeid]
