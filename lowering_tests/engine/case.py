"""What goes into the engine. A case and its parts are frozen, and a changed case shares the parts that it keeps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from torch import Tensor
from torch.fx import Node

from lowering_tests.capture import Subject
from lowering_tests.common import opnames
from lowering_tests.common.verdicts import Mode
from lowering_tests.engine import placement
from lowering_tests.engine.request import Request
from lowering_tests.graph.program import Program
from lowering_tests.oracle.compare import Tolerance
from lowering_tests.oracle.expectation import Expectation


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


@dataclass(frozen=True, eq=False)
class Origin:
    """Where the program comes from."""

    #: The module with each input set, if the program was captured from one.
    subjects: Sequence[Subject] = ()
    #: The module that the backend gets in the program's place, if it compiles Python.
    module: Subject | None = None
    #: Modules or files whose import registers the program's custom ops.
    imports: Sequence[str] = ()
    #: Whether the backend can do nothing with the program, and so gets the module on any other inputs too.
    needs_module: bool = False


@dataclass(frozen=True, eq=False)
class Calls:
    #: The first set is the example for the compile. All run through that one compile.
    input_sets: list[list[Tensor]]
    #: Whether the engine adds a call on inputs of its own.
    adds_one: bool = True
    #: For a program that holds only on the inputs it was recorded with: one for each input set, and the added call.
    programs: Sequence[Program] = ()
    added: tuple[Program, list[Tensor]] | None = None
    #: How many further calls the backend gets, on each of those inputs in turn.
    repeats: int = 0
    #: Whether each input set finds the weights as the one before has left them. Otherwise each finds the first ones.
    is_row: bool = False
    #: The seconds that they get together, in place of the run's own limit.
    timeout: float | None = None


@dataclass(frozen=True, eq=False)
class Expected:
    #: For each input set, the module's own flat outputs and its inputs after the call. Without them the graph's stand.
    eager: Sequence[list[Any]] = ()
    #: What eager raises on these inputs, if the point of the case is that it does.
    rejection: Exception | None = None
    tolerance: Tolerance = Tolerance()
    #: `eager` from before the case was cast or quantized. Glow's `fp32vfp16` tolerance takes it for right too.
    uncast: Sequence[list[Any]] = ()
    uncast_is_right: bool = False
    #: Glow's `fp16vfp16` tolerance: how far the result may be from the Interpreter's.
    interpreter_tolerance: Tolerance = Tolerance()
    #: What the user has said about a model's outputs.
    rules: OutputRules | None = None


class Label(NamedTuple):
    """What tells the checks of one helper call apart."""

    capture: str = "export"
    dtype: str = "float32"
    mode: Mode = Mode.FORWARD
    #: Whether the test's float32 inputs and weights were converted to `dtype`.
    is_cast: bool = False
    #: What the first release called `dtype`, if that was another name.
    former_dtype: str | None = None


@dataclass(frozen=True, eq=False)
class Case:
    """A program, its calls, what must be proved of it, and what is expected."""

    program: Program
    calls: Calls
    request: Request = Request()
    label: Label = Label()
    origin: Origin = Origin()
    expected: Expected = Expected()
    obstacle: Obstacle | None = None

    @property
    def input_sets(self) -> list[list[Tensor]]:
        return self.calls.input_sets

    @cached_property
    def under_test(self) -> dict[str, list[Node]]:
        """Each op that must be lowered, with its nodes."""
        return {} if self.obstacle else placement.ops_under_test(self.program, self.request)

    @property
    def ops(self) -> list[str]:
        return sorted(self.under_test or set(map(opnames.canonical, self.request.fusible_ops)))

    def on(
        self,
        input_sets: list[list[Tensor]],
        program: Program | None = None,
        request: Request | None = None,
        **calls: Any,
    ) -> "Case":
        """The same demands of other inputs, or of another program, with eager's run of the graph as the reference."""
        return Case(
            program or self.program,
            replace(self.calls, input_sets=input_sets, programs=(), **calls),
            request or replace(self.request, reference=None),
            self.label,
            replace(self.origin, subjects=()) if self.origin.needs_module else Origin(imports=self.origin.imports),
            replace(self.expected, eager=(), uncast=(), rules=None),
            self.obstacle,
        )
