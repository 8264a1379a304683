"""A script that shows one failed check, as short as it can be, with nothing but torch and the vendor's package."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from lowering_tests.backends.registry import BackendInfo, import_lines
from lowering_tests.common.verdicts import Verdict
from lowering_tests.emit.assertion import assertion
from lowering_tests.emit.gradient_script import GradientScript, needs_autograd
from lowering_tests.emit.module import readable_class, short_names
from lowering_tests.engine.references import job_of, references
from lowering_tests.engine.result import Result
from lowering_tests.engine.wording import example_text
from lowering_tests.errors import NOT_IN_NUMPY
from lowering_tests.errors.masking import SECRETS
from lowering_tests.findings import findings_of
from lowering_tests.graph.aliasing import written_inputs
from lowering_tests.graph.branches import COND
from lowering_tests.graph.int8 import is_int8
from lowering_tests.graph.schema import op_name
from lowering_tests.graph.source import as_tuple, helpers_for, indented, input_lines
from lowering_tests.graph.tensors import is_float8, share_memory, tensors_in
from lowering_tests.lowering.as_written import compiler_configs
from lowering_tests.oracle.symptom import Kind
from lowering_tests.records.record import Record

_LONGEST_COMMENT = 400
# How often each of the two input sets is run, for a failure that comes and goes.
_TURNS = 150
_HARNESS = "import torch", "from lowering_tests.lowering.standalone import run_calls"


def write_reproducer(result: Result, record: Record, backend: BackendInfo, folder: Path | None = None) -> str | None:
    """None if the backend had no part in the failure, or if the graph holds control flow, which has no source here.

    `folder` is the run's, from which the script finds a user's adapter.
    """
    backend = replace(backend, spec=backend_source(backend.spec, folder))
    targets = [node.target for node in result.case.program.ops]
    has_no_source = any(hasattr(each, "statement") or each is COND for each in targets)
    is_the_adapters = record.verdict == Verdict.UNSUPPORTED and NOT_IN_NUMPY in record.message
    if result.outcome is None or is_the_adapters or has_no_source:
        return None
    imports, definitions, statements = (GradientScript if needs_autograd(result) else _Script)(result, backend).parts()
    body = "\n\n\n".join([*definitions, "\n".join(statements)])
    registering = [line for source in result.case.origin.imports for line in import_lines(source)]
    if "backend = nearest(" in body:
        imports.append("from lowering_tests.lowering.standalone import nearest")
    imports = [*imports, *helpers_for(body), *registering, *_setup(result, backend)]
    return SECRETS.script(f"{_comment(result, record, backend)}\n{_once(imports)}\n\n\n{body}\n")


def backend_source(spec: str | None, folder: Path | None) -> str:
    """A user's file is named by relative paths, so that a copy of the script takes the copy of the adapter."""
    if spec is None:
        return "...  # The check was given a backend object. Put it here."
    file, _, name = spec.rpartition(":")
    if not file.endswith(".py"):
        return repr(spec)
    places = dict.fromkeys(
        os.path.relpath(file, start) for start in (Path.cwd(), (folder or Path.cwd()).resolve() / "repro")
    )
    return f"nearest({', '.join(map(repr, [name, *places]))})"


def _setup(result: Result, backend: BackendInfo) -> list[str]:
    """What the compiler was told beside its arguments."""
    lines = list(backend.int8_setup) if is_int8(result.case.program) else []
    for name, entries in compiler_configs().items() if backend.compiles_python else ():
        for key, value in entries.items():
            is_plain = isinstance(value, bool | int | float | str | None)
            setting = f"{name}.{key} = {value!r}" if is_plain else f"# Set {name}.{key} here, as the test does."
            lines += [f"import {name}", setting]
    return lines


def _once(lines: Sequence[str]) -> str:
    return "\n".join(line for position, line in enumerate(lines) if not line or line not in lines[:position]).rstrip()


def _comment(result: Result, record: Record, backend: BackendInfo) -> str:
    not_vendors = "lowering-tests", "python", "numpy"
    vendors = {name: version for name, version in backend.versions.items() if name not in not_vendors}
    versions = ", ".join(f"{name} {version}" for name, version in vendors.items())
    lines = [f"{findings_of([record])[0].title} ({versions})", example_text(result)]
    if backend.remote:
        lines.append("It converts the model here, and runs it through: {command}".format_map(backend.remote))
    return comment(lines)


def comment(lines: Sequence[str]) -> str:
    # Python looks for an encoding in the first two lines, and no character of a vendor's message may end the comment.
    lines = [re.sub(r"coding(?=[:=])", "coding ", " ".join(line.split())[:_LONGEST_COMMENT]) for line in lines]
    return "\n".join("# " + "".join(each if each.isprintable() else " " for each in line) for line in lines)


class _Script:
    def __init__(self, result: Result, backend: BackendInfo) -> None:
        self._result, self._backend = result, backend
        case, self._index = result.case, result.failed_set
        self._program = program = case.program
        self._values = {} if case.expected.rejection else references(case).expectations[self._index].values
        self._symptom = next(iter(result.symptoms), None)
        self._kind = self._symptom.kind if self._symptom else None
        self._position = self._symptom.position if self._symptom else 0
        self._written = written_inputs(program.graph)
        self._names = short_names(program.placeholders, program.calls)
        self._parameters = [self._names[node] for node in program.placeholders]
        self._tensors = self._with_state(self._index)
        # The failure may need a compile that was made for other inputs, or that left some sizes open.
        shapes = [[tensor.shape for tensor in inputs] for inputs in references(case).inputs]
        self._is_dynamic = any(each != shapes[0] for each in shapes)
        other = 0 if self._index else next((each for each, shape in enumerate(shapes) if shape != shapes[0]), None)
        other = 1 if self._kind == Kind.OVERWRITTEN else other
        self._is_unsteady = bool(result.unsteadiness) and len(shapes) > 1
        other = 1 if other is None and self._is_unsteady else other
        if backend.is_eager and not self._is_unsteady and self._kind != Kind.OVERWRITTEN:
            # It compiles nothing, so no earlier call has a say.
            other = None
        self._example = None if other is None else self._with_state(other)

    def _with_state(self, call: int) -> list[torch.Tensor]:
        known = references(self._result.case)
        return [*known.inputs[call], *(known.expectations[call].program if known.is_row else self._program).state]

    def parts(self) -> tuple[list[str], list[str], list[str]]:
        if self._result.outcome and self._result.outcome.kept_state:
            return self.in_a_row()
        if self.suits_the_route():
            imports, definitions, calls = self.by_route()
        elif self.suits_run_backend():
            imports, definitions, calls = self.by_run_backend()
        else:
            imports, definitions, calls = self.by_the_harness()
        ending = ["for actual in results:", indented(self.ending())] if self._is_unsteady else self.ending()
        return imports, definitions, [*self.inputs(), *calls, *ending]

    def in_a_row(self) -> tuple[list[str], list[str], list[str]]:
        """The module holds its state, and so does what the backend makes of it."""
        backend, route, program = self._backend, self._backend.route, self._program
        calls = references(self._result.case).inputs[: self._index + 1]
        rows = [
            [f"{name}{number}" for name in self._parameters[: len(inputs)]] for number, inputs in enumerate(calls, 1)
        ]
        lines = [line for row, inputs in zip(rows, calls, strict=True) for line in input_lines(row, inputs)]
        lines.append(f"calls = [{', '.join(map(as_tuple, rows))}]")
        model = readable_class(program, self._names, self._values, is_dynamic=self._is_dynamic, holds_state=True)
        is_plain = not self._is_dynamic and all(position >= len(calls[0]) for position in self._written)
        if route and route.exports and is_plain and self.suits_the_route():
            imports, definitions = route.preamble, [model, route.definitions]
            call = "run(*(x.contiguous().numpy() for x in inputs))" if route.takes_arrays else "run(*inputs)"
            lines += ["run = load(torch.export.export(Model(), calls[0]))", f"results = [{call} for inputs in calls]"]
        elif backend.compiles_python and backend.reproducer and is_plain:
            head, _, rest = backend.reproducer.strip().partition("\n\n\n")
            imports, definitions = head.splitlines(), [model, rest]
            lines += ["module = Model()", "results = [run_backend(module, inputs) for inputs in calls]"]
        else:
            imports, definitions = list(_HARNESS), [model]
            lines += [
                f"backend = {backend.spec}",
                f"results = run_calls(backend, {self._options!r}, Model(), *calls, in_a_row=True)",
            ]
        lines += [
            f"actual = torch.as_tensor(results[{self._index}][{self._position}])",
            "model = Model()",
            f"expected = [(*model(*inputs), *inputs) for inputs in calls][-1][{self._position}]",
        ]
        self._parameters = rows[-1]
        return imports, definitions, [*lines, *self._outputs(f"results[{self._index}]"), *self.ending()]

    @property
    def _options(self) -> dict[str, str]:
        return {key: value for key, value in self._backend.options.items() if (key, value) != ("device", "cpu")}

    def _is_one_group(self) -> bool:
        outcome = self._result.outcome
        is_split = job_of(self._result.case).eager_nodes or (outcome and outcome.declined)
        shared = share_memory(self._tensors) and self._program.mutates
        takes_the_harness = (is_split or shared or self._is_dynamic) and not self._backend.is_eager
        return not (takes_the_harness or self._kind == Kind.OVERWRITTEN)

    def suits_the_route(self) -> bool:
        edge = [*self._tensors, *tensors_in([self._values.get(node) for node in self._program.outputs])]
        which_input = self._position - len(self._program.outputs)
        unasked_write = which_input >= 0 and which_input not in self._written
        usual = (
            all(tensor.dtype != torch.bfloat16 and not is_float8(tensor.dtype) for tensor in edge) and not unasked_write
        )
        return bool(self._backend.route) and self._is_one_group() and usual

    def suits_run_backend(self) -> bool:
        takes_one_call = self._example is None and self._kind != Kind.REPEATS
        return bool(self._backend.reproducer) and self._is_one_group() and (takes_one_call or self._backend.is_eager)

    def by_route(self) -> tuple[list[str], list[str], list[str]]:
        route = self._backend.route
        assert route is not None

        def handed(name: str, tensor: torch.Tensor) -> str:
            keeps_layout = not route.takes_arrays and tensor.is_contiguous(memory_format=torch.channels_last)
            taken = tensor.is_contiguous() or keeps_layout
            return name if taken else f"{name}.contiguous()"

        def call(names: Sequence[str], tensors: Sequence[torch.Tensor]) -> str:
            form = "{}.numpy()" if route.takes_arrays else "{}"
            return f"run({', '.join(form.format(each) for each in map(handed, names, tensors))})"

        first = (self._example_names, self._example) if self._example is not None else (self._parameters, self._tensors)
        examples = as_tuple(first[0] if route.takes_arrays else list(map(handed, *first)))
        loaded = f"torch.export.export(Model(), {examples})" if route.exports else f"Model().eval(), {examples}"
        lines = [f"run = load({loaded})"]
        if self._example is not None and self._kind != Kind.REPEATS and not self._is_unsteady:
            lines.append(call(*first))
        outputs, tensor = len(self._program.outputs), "torch.tensor({})" if route.takes_arrays else "{}"
        if self._position >= outputs:
            self._position = outputs + self._written.index(self._position - outputs)
        actual = tensor.format(f"{call(self._parameters, self._tensors)}[{self._position}]")
        if self._is_unsteady:
            turns = [call(*first), f"results.append({actual}.clone())"]
            lines += ["results = []", f"for _ in range({_TURNS}):", indented(turns if self._index else turns[::-1])]
        else:
            lines.append(f"actual = {actual}")
        lines += self._outputs(f"[{tensor.format('each')} for each in {call(self._parameters, self._tensors)}]")
        if self._kind == Kind.REPEATS:
            lines.append(f"again = {actual}")
        several = outputs + len(self._written) > 1
        eager = f"Model()({', '.join(self._parameters)})"
        lines += self._expected(f"{eager}[{self._position}]" if several else eager)
        return route.preamble, [self._model(pure=True, bare=not several), route.definitions], lines

    def by_run_backend(self) -> tuple[list[str], list[str], list[str]]:
        head, _, rest = (self._backend.reproducer or "").strip().partition("\n\n\n")
        imports, definitions = (head.splitlines(), rest) if rest else ([], head)
        given = f"[{', '.join(self._parameters)}]"
        if self._position < len(self._program.outputs) and not self._program.mutates:
            lines = [f"actual = run_backend(Model(), {given})[{self._position}]"]
        else:
            imports.insert(0, "import copy")
            lines = [
                f"copies = copy.deepcopy({given})",
                f"actual = [*run_backend(Model(), copies), *copies][{self._position}]",
            ]
        if self._is_unsteady:
            others = f"run_backend(Model(), [{', '.join(self._example_names)}])"
            lines = ["results = []", f"for _ in range({_TURNS}):", indented([*lines, "results.append(actual)", others])]
        elif self._kind == Kind.REPEATS:
            lines = [*lines, "again = actual", *lines]
        lines += self._outputs(f"run_backend(Model(), {given})")
        lines += self._expected(self._eager_result(bare=False))
        return [*imports, "import torch"], [self._model(), definitions], lines

    def by_the_harness(self) -> tuple[list[str], list[str], list[str]]:
        backend, in_eager = self._backend, job_of(self._result.case).eager_nodes
        calls = [self._parameters] if self._example is None else [self._example_names, self._parameters]
        given = [f"[{', '.join(names)}]" for names in calls]
        if self._is_unsteady:
            given = [f"*[{', '.join(given if self._index else given[::-1])}] * {_TURNS}"]
        arguments = ["backend", repr(self._options), "Model()", *given]
        if blocked := sorted({op_name(node) for node in self._program.ops if node.name in in_eager}):
            arguments.append(f"in_eager={blocked}")
        if self._result.verdict == Verdict.FALLBACK:
            arguments.append("must_lower=True")
        if backend.remote:
            arguments.append(f"remote={backend.remote['command']!r}")
        lines = [f"backend = {backend.spec}", f"results = run_calls({', '.join(arguments)})"]
        lines += self._outputs(f"results[{len(calls) - 1}]")
        if self._is_unsteady:
            lines.append(f"results = [each[{self._position}] for each in results[{min(self._index, 1)}::2]]")
        else:
            lines.append(f"actual = results[{len(calls) - 1}][{self._position}]")
        if self._kind == Kind.REPEATS:
            lines.append(f"again = results[0][{self._position}]")
        bare = len(self._program.outputs) == 1
        lines += self._expected(self._eager_result(bare))
        return list(_HARNESS), [self._model(bare=bare)], lines

    @property
    def _example_names(self) -> list[str]:
        return [f"first_{name}" for name in self._parameters]

    def _eager_result(self, bare: bool) -> str:
        call, outputs = f"Model()({', '.join(self._parameters)})", len(self._program.outputs)
        if self._position >= outputs:
            return f"({call}, {self._parameters[self._position - outputs]})[1]"
        return call if bare else f"{call}[{self._position}]"

    def _expected(self, source: str) -> list[str]:
        return [f"expected = {source}"] if any("expected" in line for line in self.ending()) else []

    def _outputs(self, source: str) -> list[str]:
        return [f"outputs = {source}"] if self._symptom and self._symptom.setup else []

    def _model(self, pure: bool = False, bare: bool = False) -> str:
        return readable_class(self._program, self._names, self._values, pure, bare, self._is_dynamic)

    def inputs(self) -> list[str]:
        lines = input_lines(self._parameters, self._tensors)
        return lines if self._example is None else [*input_lines(self._example_names, self._example), *lines]

    def ending(self) -> list[str]:
        return assertion(self._result, self._parameters)
