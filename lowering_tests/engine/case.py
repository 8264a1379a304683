"""What goes into the engine, and what comes out."""

import contextlib
import time
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import torch
from torch.fx import Node

from lowering_tests import opnames
from lowering_tests.capture import Subject
from lowering_tests.capture.one_run import note_spellings, recorded
from lowering_tests.engine import placement
from lowering_tests.engine.request import Request
from lowering_tests.engine.second_inputs import second_inputs
from lowering_tests.graph.int8 import is_int8
from lowering_tests.graph.program import Program
from lowering_tests.lowering.job import Job, Outcome
from lowering_tests.oracle.compare import Tolerance
from lowering_tests.oracle.expectation import Expectation
from lowering_tests.oracle.gradients import expectation_of
from lowering_tests.oracle.symptom import Symptom
from lowering_tests.oracle.traits import traits_of
from lowering_tests.records.wording import complaint
from lowering_tests.verdicts import Mode, Verdict


class Obstacle(NamedTuple):
    """Why a case never reaches the backend."""

    reason: str
    #: The test itself is wrong, so no known failure or `--allow` excuses it. Otherwise the case is skipped.
    is_mistake: bool = False


class OutputRules(Protocol):
    @property
    def counted(self) -> Sequence[int]:
        """The positions of the outputs that are judged."""

    def regarded(self, expectation: Expectation, results: Sequence[Any]) -> list[Any]:
        """The results, with eager's values wherever they are not to be judged."""

    def objection(self, index: int, results: Sequence[Any], expected: Sequence[Any]) -> str | None:
        """Why the user's own rule rejects the results for this input set."""


@dataclass(eq=False)
class Case:
    """A program, its inputs, and what must be proved of it."""

    program: Program
    #: The first set is the example for the compile. All run through that one compile.
    input_sets: list[list[torch.Tensor]]
    request: Request = field(default_factory=Request)
    capture: str = "export"
    dtype: str = "float32"
    #: What the first release called `dtype`, if that was another name.
    former_dtype: str | None = None
    obstacle: Obstacle | None = None
    #: What eager raises on these inputs, if the point of the case is that it does.
    rejection: Exception | None = None
    #: For each input set, the module's own flat outputs and its inputs after the call. Without them the graph's stand.
    eager: Sequence[list[Any]] = ()
    #: The module with each input set, if the program was captured from one.
    subjects: Sequence[Subject] = ()
    #: Whether the backend gets that module, and the program only serves the oracle and the evidence.
    compiles_module: bool = False
    #: False if the test's float32 inputs and weights were cast to `dtype`.
    as_written: bool = True
    tolerance: Tolerance = Tolerance()
    #: If they were cast or quantized, `eager` from before that.
    #: Glow's `fp32vfp16` tolerance takes these results for right too.
    uncast: Sequence[list[Any]] = ()
    uncast_is_right: bool = False
    #: Glow's `fp16vfp16` tolerance: how far the result may be from the Interpreter's.
    interpreter_tolerance: Tolerance = Tolerance()
    #: Nodes to keep from the backend, by name, with the reason.
    in_eager: Mapping[str, str] = field(default_factory=dict)
    #: Modules or files whose import registers the graph's custom ops.
    sources: Sequence[str] = ()
    #: A case of the very same graph and inputs, whose reference results serve for this one too.
    twin: "Case | None" = None
    #: Cases of one kin differ only in their data, and share a compile on any backend.
    kin: Hashable = None
    #: False if `input_sets` holds every call that is to be made.
    adds_calls: bool = True
    #: The harness made it to explain or shrink another, so a crash need not be tried twice.
    is_experiment: bool = False
    #: The shrinker has found that it needs each of its ops to fail.
    is_isolated: bool = False
    mode: Mode = Mode.FORWARD
    #: A backward pass holds on the inputs that it was recorded with. So it has a program for each input set, and
    #: brings the harness's own call along.
    programs: Sequence[Program] = ()
    second_call: tuple[Program, list[torch.Tensor]] | None = None
    #: What the user has said about a model's outputs.
    rules: OutputRules | None = None
    seconds: Counter[str] = field(default_factory=Counter)

    @cached_property
    def under_test(self) -> dict[str, list[Node]]:
        """Each op that must be lowered, with its nodes."""
        return {} if self.obstacle else placement.ops_under_test(self.program, self.request)

    @property
    def ops(self) -> list[str]:
        return sorted(self.under_test or set(map(opnames.canonical, self.request.fusible_ops)))

    @cached_property
    def expectations(self) -> list[Expectation]:
        """One for each call: the given inputs, and then ours. None if nothing is to be compared."""
        if self.obstacle or self.rejection:
            return []
        if self.twin:
            return self.twin.expectations
        with self.timed("judge"), torch.random.fork_rng(devices=[]):
            eager: Sequence[Any] = list(self.eager) or [None for _ in self.input_sets]
            programs = self.programs or [self.program] * len(self.input_sets)
            given = [expectation_of(*each) for each in zip(programs, self.input_sets, eager, strict=True)]
            given[1:] = map(self._on_its_own_branch, given[1:], self.input_sets[1:], eager[1:])
            if not self.adds_calls or any(each.capture_problem for each in given):
                return given
            if self.program.derivation:
                ours = [expectation_of(*self.second_call)] if self.second_call else []
            else:
                others = second_inputs(self.program, self.input_sets[0])
                ours = self._expected_on(others) if others else []
            # There is always a second call, and random numbers have to change when the inputs do not.
            return [*given, *ours, *given[:1] * (2 if given[0].draws_random_numbers else not ours)]

    def _expected_on(self, inputs: list[torch.Tensor]) -> list[Expectation]:
        """Empty if the backend gets the module, and that rejects them."""
        if not self._module:
            return [expectation_of(self.program, inputs)]
        try:
            eager = self._module.on(inputs).run_eager()
        except Exception:
            return []
        found = self._on_its_own_branch(expectation_of(self.program, inputs, eager), inputs, eager)
        return [] if found.capture_problem else [found]

    def _on_its_own_branch(self, found: Expectation, inputs: list[torch.Tensor], eager: Any) -> Expectation:
        """A module that the backend gets as it is may take a branch on these inputs that the program lacks."""
        if not (self._module and found.capture_problem):
            return found
        program = recorded(self._module.on(inputs))
        edges = [(len(each.outputs), len(each.placeholders)) for each in (program, self.program)]
        return expectation_of(program, inputs, eager) if edges[0] == edges[1] else found

    @property
    def _module(self) -> Subject | None:
        return self.subjects[0] if self.compiles_module and self.subjects else None

    def spell_as_its_module(self, compile_it: bool) -> None:
        """For a backend that compiles Python, to which it matters how each call is written."""
        if self.subjects and not self.obstacle and not self.rejection:
            note_spellings(self.program, self.subjects[0])
            self.compiles_module = compile_it and not isinstance(self.subjects[0].module, torch.jit.ScriptModule)

    @property
    def calls(self) -> list[list[torch.Tensor]]:
        """The inputs of each call that the backend gets."""
        return [list(each.inputs) for each in self.expectations] or self.input_sets

    @property
    def capture_problem(self) -> str | None:
        """How the graph alone, with no backend, differs from the module."""
        return next(filter(None, (each.capture_problem for each in self.expectations)), None)

    @property
    def is_runnable(self) -> bool:
        return not self.obstacle and not self.capture_problem

    @property
    def job(self) -> Job:
        derivation = self.program.derivation
        ops = (derivation.forward if derivation else self.program).ops
        blocked = [node.name for node in ops if placement.matches(node, self.request.blocklist)]
        in_eager = dict.fromkeys(blocked, "it is in fusion_blocklist") | dict(self.in_eager)
        if derivation and not derivation.by_backend:
            origins = derivation.recomputed | derivation.backward
            in_eager = {name: in_eager[origin] for name, origin in origins.items() if origin in in_eager}
        asks_for_kernels = self.request.proves_placement and not self.is_experiment and is_int8(self.program)
        return Job(
            self.program, self.calls, in_eager, bool(self.rejection), self.sources, asks_for_kernels, self._module
        )

    @cached_property
    def traits(self) -> list[str]:
        """What is unusual about the inputs that the test gave."""
        if self.rejection:
            found = traits_of(self.program, self.input_sets[0], {}) | {"invalid"}
        else:
            given = self.expectations[: len(self.input_sets)] if self.is_runnable else []
            with self.timed("judge"):
                found = set().union(*(each.traits for each in given))
        shapes = {tuple(tensor.shape for tensor in inputs) for inputs in self.input_sets}
        return sorted(found | ({"dynamic"} if len(shapes) > 1 else set()))

    def on(self, input_sets: list[list[torch.Tensor]], program: Program | None = None, **changes: Any) -> "Case":
        """The same demands of other inputs, or of another program, with eager's run of the graph as the reference."""
        plain: dict[str, Any] = {
            "eager": (),
            "uncast": (),
            "subjects": (),
            "twin": None,
            "kin": None,
            "is_isolated": False,
            "programs": (),
            "rules": None,
        }
        plain |= {"request": replace(self.request, reference=None), "seconds": Counter(), "is_experiment": True}
        if self.program.derivation and program and not program.derivation:
            # It is an ordinary program then, whose ops may have other names.
            plain |= {"request": Request(proves_placement=self.request.proves_placement), "in_eager": {}}
        return replace(self, program=program or self.program, input_sets=input_sets, **plain | changes)

    def forget(self) -> None:
        """Frees the reference values and budgets, which take several times the memory of the inputs."""
        self.traits  # noqa: B018 (kept, since it needs them)
        vars(self).pop("expectations", None)

    @contextlib.contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            with torch.no_grad():
                yield
        finally:
            self.seconds[stage] += time.perf_counter() - started  # type: ignore[assignment]


@dataclass(frozen=True, eq=False)
class Result:
    case: Case
    verdict: Verdict
    #: What the backend raised, how it died, or why nothing could be checked.
    reason: str = ""
    #: What the backend did. None if it was never asked.
    outcome: Outcome | None = None
    symptoms: Sequence[Symptom] = ()
    #: The ways in which the placement is not the one asked for.
    unlowered: Sequence[str] = ()
    budget_used: float | None = None
    #: Which of the case's calls was the first to fail.
    failed_set: int = 0
    capture_matches: bool | None = None
    #: The custom ops whose budget was derived with no float64 reference.
    without_float64: Sequence[str] = ()
    #: The calls on which eager is wrong, so that its result on dense copies was expected instead.
    eager_bugs: Sequence[str] = ()
    #: Each hypothesis under which eager gives the backend's wrong result, the likeliest first. None before `explain`.
    causes: Sequence[str] | None = None
    #: The same as `explain.Theory`s, which can be run.
    theories: Sequence[Any] = ()

    @property
    def signature(self) -> str:
        """The same for two failures that differ only in sizes and values."""
        if self.symptoms:
            return f"{self.verdict} {self.symptoms[0].signature}"
        return f"{self.verdict} {complaint(self.verdict, self.reason or ''.join(self.unlowered[:1]))}"

    @property
    def is_mistake(self) -> bool:
        return bool(self.case.obstacle and self.case.obstacle.is_mistake)
