"""What goes to a backend, and what comes back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import torch

from lowering_tests.backends.base import GraphBreak, Kernel
from lowering_tests.capture.subject import Subject
from lowering_tests.common.verdicts import Placement, Stage, Verdict
from lowering_tests.graph.program import Program
from lowering_tests.lowering.as_written import CompilerConfigs


class Variant(NamedTuple):
    """How a compile differs from the backend's own, and what more is asked of it. It serves a diagnosis."""

    #: The graph runs as this stage has left it, on something other than the vendor's kernels.
    evaluated: Stage | None = None
    optimizes: bool = True
    disabled_passes: tuple[str, ...] = ()
    lists_passes: bool = False
    hands_over_files: bool = False


@dataclass
class Job:
    program: Program
    #: The first set is the example for the compile. All run through that one compile.
    input_sets: list[list[torch.Tensor]]
    #: Nodes to leave in eager, by name, with the reason.
    eager_nodes: dict[str, str] = field(default_factory=dict)
    #: Eager rejects these inputs, so the graph cannot be run for shapes or values.
    rejected: bool = False
    #: Modules or files to import if the backend's process lacks one of the ops.
    sources: Sequence[str] = ()
    #: Whether to ask the backend which kernels it used.
    asks_for_kernels: bool = False
    #: The user's own module, if that is to be compiled in the program's place.
    module: Subject | None = None
    configs: CompilerConfigs = field(default_factory=dict)
    #: How many further calls to make, on each input set in turn.
    repeats: int = 0
    #: Whether every value is known to have the same shape and layout in all calls, which saves running them in eager.
    calls_are_alike: bool = False
    #: Whether each call finds the state that the one before has left, and whether that shows in their outputs.
    is_row: bool = False
    state_shows: bool = False
    #: Whether `module` is called with grad mode on.
    in_grad_mode: bool = False
    #: In seconds, in place of the run's own.
    timeout: float | None = None
    variant: Variant = Variant()


class Stray(NamedTuple):
    """A result of a repeated call that is not the one which the same inputs gave at first."""

    #: Counted from 1, over all the calls of the job.
    call: int
    value: Any
    distance: float


@dataclass
class Outcome:
    #: `Program.results` for each input set that ran to its end.
    results: list[list[Any]] = field(default_factory=list)
    #: By input set and position in its results: the one that the repeats moved the most.
    strays: dict[tuple[int, int], Stray] = field(default_factory=dict)
    #: By node name.
    placement: dict[str, Placement] = field(default_factory=dict)
    #: Why a node was not lowered, by node name.
    reasons: dict[str, str] = field(default_factory=dict)
    #: The nodes whose placement the backend itself owned up to.
    accounted: set[str] = field(default_factory=set)
    #: The nodes that the backend's `supports` has declined.
    declined: set[str] = field(default_factory=set)
    groups: int | None = None
    #: Whether PyTorch ran the graph's own calls in their order, and no others.
    ran_unchanged: bool = False
    graph_breaks: list[GraphBreak] = field(default_factory=list)
    #: Whether the backend was given `Job.module`, and whether it called that with grad mode on.
    is_as_written: bool = False
    in_grad_mode: bool = False
    #: Whether the backend kept the state to itself, so that `results` say nothing about it.
    kept_state: bool = False
    #: What cut the job short, if anything did.
    failure: Verdict | None = None
    message: str = ""
    #: Whether that was a write outside the memory of a tensor.
    wrote_astray: bool = False
    #: False for a crash that the job alone does not cause in a new process.
    recurs: bool = True
    #: The type of the exception, if it is one of Python's own signs of a programming mistake.
    python_error: str = ""
    #: Outputs of a lowered group that share memory with an input of it, though eager's do not. By node name.
    aliased: set[str] = field(default_factory=set)
    #: Values of one call that a later call changed, by node name.
    overwritten: set[str] = field(default_factory=set)
    #: What the adapter did in the vendor's place, by the name of the input.
    adapted: dict[str, set[str]] = field(default_factory=dict)
    #: Which of the vendor's libraries ran each node, by its name, where the backend says.
    ran_on: dict[str, list[str]] = field(default_factory=dict)
    #: The backend is of no more use in this process.
    needs_restart: bool = False
    #: Those of the convolutions and matrix products, if the job asked and the backend can tell.
    kernels: list[Kernel] | None = None
    #: What the job's `variant` has asked for. The workaround is that for its `disabled_passes`.
    passes: list[str] = field(default_factory=list)
    workaround: str | None = None
    files: dict[str, bytes] = field(default_factory=dict)
    #: What the backend's process printed meanwhile.
    printed: str = ""
    #: The seconds in the backend's callables, for each input set.
    call_seconds: list[float] = field(default_factory=list)
    #: Why the backend's process could not take the job, which then runs in the caller's.
    unsent: str = ""
    #: False if the job failed before any of it ran, which says nothing about the inputs.
    started: bool = False
    #: How many cases shared the compile. With more than one, a failure may be a neighbour's.
    sharers: int = 1
    #: Seconds in the backend's `compile` and in its callable.
    compile_seconds: float = 0.0
    run_seconds: float = 0.0
    #: All the seconds that the job took.
    seconds: float = 0.0

    def with_strays(self) -> "Outcome":
        """As if each of them had been the first result."""
        results = [list(each) for each in self.results]
        for (index, position), stray in self.strays.items():
            results[index][position] = stray.value
        return replace(self, results=results)

    def share(self, sharers: int, names: Mapping[str, str]) -> "Outcome":
        """One case's part of a shared compile, apart from its results. `names` gives its nodes' names in the whole."""
        return replace(
            self,
            results=[],
            strays={},
            placement={old: self.placement[new] for old, new in names.items() if new in self.placement},
            reasons={old: self.reasons[new] for old, new in names.items() if new in self.reasons},
            accounted={old for old, new in names.items() if new in self.accounted},
            declined={old for old, new in names.items() if new in self.declined},
            aliased={old for old, new in names.items() if new in self.aliased},
            overwritten={old for old, new in names.items() if new in self.overwritten},
            adapted={old: self.adapted[new] for old, new in names.items() if new in self.adapted},
            ran_on={old: self.ran_on[new] for old, new in names.items() if new in self.ran_on},
            graph_breaks=[each for each in self.graph_breaks if each.node is None or each.node in names.values()],
            sharers=sharers,
            compile_seconds=self.compile_seconds / sharers,
            run_seconds=self.run_seconds / sharers,
            seconds=self.seconds / sharers,
        )
