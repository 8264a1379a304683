"""Hands xdist's workers the same chunks of tests that they rehearse."""

from functools import cached_property

from xdist.scheduler import LoadScopeScheduling

from lowering_tests.run.rehearsal import chunk_size


class ChunkScheduling(LoadScopeScheduling):
    @cached_property
    def _chunks(self) -> dict[str, str]:
        assert self.collection is not None
        size = chunk_size(len(self.collection), self.numnodes)
        return {test: str(position // size) for position, test in enumerate(self.collection)}

    def _split_scope(self, nodeid: str) -> str:
        return self._chunks[nodeid]
