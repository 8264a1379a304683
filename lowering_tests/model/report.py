"""What a model check found, as plain data."""

from dataclasses import asdict, dataclass, field
from typing import Any

from lowering_tests.common.verdicts import Placement, Stage, Verdict


@dataclass
class Call:
    """One op of the model."""

    #: Its name in the captured graph, unique within the model.
    node: str
    #: The canonical name, such as `aten::conv2d`.
    op: str
    #: As `named_modules` spells it; empty for the model itself.
    module: str
    #: `file:line: code`.
    source: str
    #: The call with its arguments and shapes.
    text: str
    #: Where it ran in the whole model, and why if it was not lowered. None if the model never ran.
    placement: Placement | None
    reason: str
    #: Of its values, alone on its real activations. `skipped` if they could not be checked that way.
    verdict: Verdict
    message: str
    budget_used: float | None

    @property
    def falls_back(self) -> bool:
        return self.placement in (Placement.FALLBACK, Placement.PARTIAL)


@dataclass
class OpCount:
    count: int
    placement: Placement | None
    #: How many of its calls have each placement.
    placements: dict[Placement, int]


@dataclass
class Output:
    """Each distance has `largest_error`, and `cosine` and `top1` where they apply."""

    name: str
    #: From the backend's result to eager's. Empty if they differ in shape, or in NaN or infinity.
    added: dict[str, float]
    #: From eager's result to that of the float32 model, if it was cast or quantized here.
    cost: dict[str, float] | None


@dataclass
class Culprit:
    """An op that fails alone, or a smallest set of ops that fail together."""

    calls: list[Call]
    verdict: Verdict
    message: str
    #: The generated test that shows it, relative to the run folder.
    test: str | None = None
    cause: str | None = None
    #: Whether each of its ops is right alone.
    together: bool = False
    #: As in a record. Of several sites of one mistake, only the first has them.
    stage: Stage | None = None
    passes: list[str] = field(default_factory=list)
    workaround: str | None = None

    @property
    def ops(self) -> list[str]:
        return [call.op for call in self.calls]

    @property
    def modules(self) -> list[str]:
        return [call.module for call in self.calls]


@dataclass(repr=False)
class ReportData:
    model: str
    backend: str
    #: End to end.
    verdict: Verdict
    message: str
    budget_used: float | None
    #: In the order in which they run.
    calls: list[Call]
    ops: dict[str, OpCount]
    #: Unbroken runs of lowered ops. None if the model never ran.
    groups: int | None
    culprits: list[Culprit]
    #: Every failing verdict that is not allowed, from the whole model or from any op.
    findings: list[Verdict]
    #: `message`, without the ops that were not lowered.
    failure: str = ""
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: The same for the gradients, if they were checked. Its `calls` are the ops that have one.
    backward: "ReportData | None" = None
    dtype: str = "float32"
    precision: str | None = None
    #: How many sets of inputs went through the one compile, apart from the harness's own.
    samples: int = 1
    outputs: list[Output] = field(default_factory=list)
    is_int8: bool = False
    quantizer: str | None = None
    #: Under `int8` and `float`, how often each kernel of a convolution or matrix product ran. None if unknown.
    kernels: dict[str, dict[str, int]] | None = None
    #: Seconds for one call.
    latency: float | None = None
    #: Where `torch.compile` has left off compiling, and why.
    graph_breaks: list[str] = field(default_factory=list)
    #: False if the check stopped because the whole model is right.
    checked_alone: bool = True
    #: For a row of calls: how many, the index of the first that fails, and whether each picks eager's token.
    steps: int = 0
    first_wrong_step: int | None = None
    tokens_agree: bool | None = None

    @property
    def ok(self) -> bool:
        """False also if the end-to-end check was skipped, since right ops may still be fused wrongly."""
        return self.verdict != Verdict.SKIPPED and not self.findings and (self.backward is None or self.backward.ok)

    @property
    def fallbacks(self) -> list[Call]:
        return [call for call in self.calls if call.falls_back]

    @property
    def breaks(self) -> list[str]:
        """The paths of the modules in which the graph breaks."""
        return list(dict.fromkeys(call.module for call in self.fallbacks))

    @property
    def unchecked(self) -> list[Call]:
        """The calls whose values only the end-to-end check speaks for."""
        return [call for call in self.calls if call.verdict == Verdict.SKIPPED]

    def to_json(self) -> dict[str, Any]:
        backward = None if self.backward is None else self.backward.to_json()
        return {**asdict(self), "ok": self.ok, "breaks": self.breaks, "backward": backward}

    def __bool__(self) -> bool:
        return self.ok
