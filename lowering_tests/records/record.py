"""One line of `results.jsonl`."""

import re
from dataclasses import dataclass, field
from typing import Annotated, Any, NotRequired, TypedDict

import msgspec

from lowering_tests.common.traits import unusual
from lowering_tests.common.verdicts import Mode, Placement, Stage, Verdict
from lowering_tests.errors.masking import Secrets

#: The `kind` of a record about a wrong result that a case had only in a compile that it shared.
SHARED_COMPILE = "shared_compile"
#: What such a record adds to the id of its test.
SHARED_SUFFIX = "[shared compile]"
#: The test id of a whole model.
END_TO_END = "model::end_to_end"
#: How the id ends of a test that `lowering-tests model` wrote for a call. A culprit's may load the model's own data.
MODEL_CALL = re.compile(r"::test_call_\d+(?P<culprit>_culprit)?$")
#: What the test ids of `lowering-tests fuzz` begin with.
FUZZ = "fuzz::"
#: And those of a kernel, whose name comes next.
KERNEL = "kernel::"
#: Between the parts of a `cause` that takes two hypotheses.
CAUSE_SEPARATOR = "; "
Finite = Annotated[float, msgspec.Meta(gt=-1e308, lt=1e308)]


class Difference(TypedDict):
    kind: str
    size: NotRequired[Finite | None]


@dataclass(slots=True)
class Record:
    #: `nodes/add_test.py::TestAdd::test_alpha`, the same wherever the package is installed.
    test: str
    backend: str
    #: trace, script or export; "none" for a test that failed or was skipped outside any check.
    capture: str
    #: The float type that it ran in, or else its first input's type. Under `--quantize`, `int8-` and the scheme.
    dtype: str
    #: The ops under test, by canonical name.
    ops: list[str]
    #: Every op of the captured graph and every op under test, by canonical name. Empty if nothing ran.
    placement: dict[str, Placement]
    verdict: Verdict
    message: str = ""
    #: The worst element's error over its allowance; 1 is the limit. None if no float was compared.
    budget_used: Finite | None = None
    #: "derived", or "explicit" if the test passed one.
    tolerance: str = "derived"
    seconds: Finite = 0.0
    #: Which helper call of the test this is, from 0.
    call: int = 0
    #: "values"; "rejects" if the check is that invalid inputs give no value; or `SHARED_COMPILE`.
    kind: str = "values"
    #: For each op under test, its overloads in the captured graph (`aten.add.Tensor`) and where they ran.
    overloads: dict[str, dict[str, Placement]] = field(default_factory=dict)
    #: The captured graph's ops as the capture named them (`aten::_convolution`), sorted.
    captured_ops: list[str] = field(default_factory=list)
    #: Whether the captured graph alone, with no backend, matches eager. None if unknown.
    capture_matches: bool | None = None
    #: How many unbroken runs of lowered ops it had.
    groups: int | None = None
    #: The explicit tolerances, by keyword (`atol`, `rtol`).
    tolerance_values: dict[str, Finite] = field(default_factory=dict)
    #: The reason in the known-failure entry that expects this verdict.
    known: str | None = None
    #: The reproducer's path, relative to the run folder.
    repro: str | None = None
    #: The reproducer holds a model's own weights or activations.
    private: bool = False
    #: What the first release wrote for `dtype`, if that was another name. Old files know the check by it.
    former_dtype: str | None = None
    #: What the adapter did in the vendor's place, such as `write_back` or `dense_input`.
    adapted: list[str] = field(default_factory=list)
    #: How a failed check has failed: the `kind` of difference, and its `size` in budgets, or as it is for integers.
    symptom: Difference | None = None

    #: What is unusual about the case. None in the records of a release that did not say.
    traits: list[str] | None = None
    #: The hypothesis under which eager gives the backend's wrong result, and any others that fit as well.
    cause: str | None = None
    other_causes: list[str] = field(default_factory=list)
    #: The failure in one line, on the reproducer's inputs, and whether those were made as small as they can be.
    example: str | None = None
    shrunk: bool = False
    #: It fails on something that the backend does not promise, and so fails no run.
    waived: bool = False
    #: It takes all of its ops to fail: each was also tried alone.
    together: bool = False
    #: In a backward check, `ops` are the forward ops whose gradients it is about.
    mode: Mode = Mode.FORWARD
    #: For each op under test, the vendor's libraries that ran it, where the backend has several.
    ran_on: dict[str, list[str]] = field(default_factory=dict)
    #: For a quantized graph: its `cost` against the float one, what the backend has `added`, and the `kernels` used.
    quantization: dict[str, Any] | None = None
    #: For a shared compile: the tests of its cases. Empty in the release in which such a record failed no gate.
    batch: list[str] = field(default_factory=list)
    #: The calls that eager PyTorch itself gets wrong. The backend was judged against eager's result on dense copies.
    eager_bugs: list[str] = field(default_factory=list)
    #: False for a crash that the check alone does not cause in a new process.
    recurs: bool = True
    #: Whether its test is one of the suite's. A user's may have the same id.
    built_in: bool = False
    #: Why this failure comes from a later release of the suite than the known-failures file has met, if it does.
    new_because: str | None = None
    #: For a kernel: what an input has to be like for it to fail, such as "when an input is not contiguous".
    condition: str = ""
    #: The ops of the smallest graph that fails in the same way, if that was looked for. The reproducer holds it.
    at_fault: list[str] = field(default_factory=list)
    #: Where the result goes wrong, if an experiment has shown that.
    stage: Stage | None = None
    #: A smallest set of passes without which it is right, and their removal in the vendor's API.
    passes: list[str] = field(default_factory=list)
    workaround: str | None = None
    #: What the compile printed, and the files that the adapter handed over. Relative to the run folder.
    files: list[str] = field(default_factory=list)
    #: Their contents by name, until the record is stored.
    attachments: dict[str, bytes] = field(default_factory=dict)

    @property
    def kernel(self) -> str:
        """The name of the kernel that it is about, if it is about one."""
        return self.test.split("::")[1] if self.test.startswith(KERNEL) else ""

    @property
    def own_test(self) -> str:
        """The test that fails on it."""
        return self.test.removesuffix(SHARED_SUFFIX) if self.is_shared else self.test

    @property
    def is_shared(self) -> bool:
        return self.kind == SHARED_COMPILE

    @property
    def causes(self) -> list[list[str]]:
        """Each explanation that fits, as its parts."""
        return [each.split(CAUSE_SEPARATOR) for each in (self.cause, *self.other_causes) if each]

    @property
    def libraries(self) -> list[str]:
        return sorted({library for libraries in self.ran_on.values() for library in libraries})

    @property
    def ran_int8_in_float(self) -> bool:
        return bool(((self.quantization or {}).get("kernels") or {}).get("float"))

    @property
    def is_ordinary(self) -> bool:
        return not unusual(self.traits or ())

    @property
    def is_expected(self) -> bool:
        return self.waived or self.known is not None

    @property
    def size(self) -> float | None:
        return self.symptom.get("size") if self.symptom else None

    @property
    def key(self) -> tuple[str, int, str, str, str]:
        """What tells the check from the others of its run."""
        return self.test, self.call, self.capture, self.dtype, self._suffix

    @property
    def first_key(self) -> tuple[str, int, str, str, str]:
        """The same in runs of every release."""
        return self.test, self.call, self.capture, self.former_dtype or self.dtype, self._suffix

    @property
    def is_backward(self) -> bool:
        return self.mode == Mode.BACKWARD

    @property
    def _suffix(self) -> str:
        """Empty for a forward check, which so sorts first."""
        return "backward" if self.is_backward else ""

    @property
    def setting(self) -> list[str]:
        """The capture, the dtype, and "backward" if it is."""
        return [self.capture, self.dtype, *filter(None, [self._suffix])]

    @property
    def dtype_names(self) -> set[str]:
        return {self.dtype, self.former_dtype or self.dtype}

    @property
    def heading(self) -> str:
        ops = ", ".join(self.ops if len(self.ops) <= 4 else [*self.ops[:4], "..."])
        return f"{ops or 'the module'} on {self.backend} ({', '.join(self.setting)}): {self.verdict}"

    @property
    def could_not_capture(self) -> bool:
        """Whether the capture that a test requires gave no usable graph, so that the backend was never asked."""
        reached_backend = self.capture_matches is not None or self.placement or self.overloads
        return self.verdict is Verdict.ERROR and self.kind == "values" and not reached_backend

    def mask(self, secrets: Secrets) -> None:
        texts = secrets.masked([self.message, self.example, self.known, self.workaround])
        self.message, self.example, self.known, self.workaround = texts

    def to_json(self) -> dict[str, Any]:
        """Plain types only, so that it also travels between xdist workers."""
        return msgspec.to_builtins(self)

    @classmethod
    def from_json(cls, line: dict[str, Any]) -> "Record":
        return msgspec.convert(line, cls)
