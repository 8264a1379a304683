"""The lines of a reproducer that differentiates the forward graph, where the joint graph would not show the failure."""

from collections.abc import Sequence

from lowering_tests.backends.registry import BackendInfo
from lowering_tests.common.verdicts import Verdict
from lowering_tests.emit.assertion import assertion
from lowering_tests.emit.module import readable_class, short_names
from lowering_tests.engine.references import job_of, references
from lowering_tests.engine.result import Result
from lowering_tests.graph.aliasing import written_inputs
from lowering_tests.graph.schema import op_name
from lowering_tests.graph.source import indented, input_lines
from lowering_tests.oracle.symptom import Kind

#: The imports, the definitions, and the statements.
Parts = tuple[list[str], list[str], list[str]]
_SHOWN_BY_VALUES = (Kind.VALUES, Kind.NON_FINITE, Kind.SHAPE, Kind.DTYPE)


def needs_autograd(result: Result) -> bool:
    """With dropout, a gradient is right or wrong only for the mask that was drawn."""
    case = result.case
    is_backward = case.program.derivation is not None
    return case.program.is_trained or (is_backward and references(case).expectations[0].draws_random_numbers)


class GradientScript:
    def __init__(self, result: Result, backend: BackendInfo) -> None:
        self._result, self._backend, case = result, backend, result.case
        assert case.program.derivation is not None
        self._derivation = derivation = case.program.derivation
        self._forward = forward = derivation.forward
        self._names = short_names(forward.placeholders, forward.calls)
        self._parameters = [self._names[node] for node in forward.placeholders]
        self._leaves = [self._names[node] for node in forward.placeholders if node.name in derivation.leaves.values()]
        self._is_dynamic = "dynamic" in references(case).traits
        self._tensors = references(case).inputs[result.failed_set]
        self._given = self._tensors[: len(self._parameters)]

    def parts(self) -> Parts:
        result, case = self._result, self._result.case
        by_values = all(symptom.kind in _SHOWN_BY_VALUES for symptom in result.symptoms[:1])
        is_random = references(case).expectations[0].draws_random_numbers
        plain = not (self._is_dynamic or job_of(case).eager_nodes or is_random)
        if self._backend.reproducer and plain and by_values and result.verdict != Verdict.FALLBACK:
            return self._by_the_vendor()
        return self._by_the_harness()

    def _model(self) -> str:
        values = {} if self._is_dynamic else self._forward.evaluate(self._given)
        return readable_class(self._forward, self._names, values)

    def _by_the_vendor(self) -> Parts:
        derivation, forward = self._derivation, self._forward
        imports, _, definition = (self._backend.reproducer or "").strip().rpartition("\n\n\n")
        places = {node.name: f"inputs[{position}]" for position, node in enumerate(forward.placeholders)}
        places |= {node.name: f"outputs[{position}]" for position, node in enumerate(forward.outputs)}
        seeds = [f"grad{number or ''}" for number in range(len(derivation.seeds))]
        leaves = [name for name in (node.name for node in forward.placeholders) if name in derivation.leaves.values()]
        seeded = ", ".join(places[name] for name in derivation.seeds.values())
        body = [
            f"leaves = [x.detach().requires_grad_() for x in [{', '.join(self._leaves)}]]",
            f"inputs = {self._inputs(self._parameters)}",
            "outputs = run(inputs)",
        ]
        if self._result.failed_set:
            body.append(f"run({self._inputs(self._first_names, 'later')})")
        body.append(f"gradients = torch.autograd.grad([{seeded}], leaves, [{', '.join(seeds)}], allow_unused=True)")
        names = [node.name for node in (*self._result.case.program.outputs, *self._result.case.program.placeholders)]
        wrong = names[self._result.symptoms[0].position if self._result.symptoms else 0]
        if wrong in derivation.gradients:
            body.append(f"return gradients[{leaves.index(derivation.gradients[wrong])}]")
        else:
            body.append(f"return {places.get((derivation.shown | derivation.inputs).get(wrong, ''), 'gradients')}")
        statements = input_lines([*self._parameters, *seeds], self._tensors)
        if self._result.failed_set:
            first = references(self._result.case).inputs[0]
            statements += input_lines(self._first_names, first[: len(self._parameters)])
        statements += ["model = Model()", "actual = train(lambda inputs: run_backend(model, inputs))"]
        if ending := assertion(self._result, self._parameters):
            statements += ["expected = train(lambda inputs: model(*inputs))", *ending]
        definitions = [
            self._model(),
            definition.replace("@torch.no_grad()\n", ""),
            f"def train(run):\n{indented(body)}",
        ]
        return [*imports.splitlines(), "import torch"], definitions, statements

    @property
    def _first_names(self) -> list[str]:
        return [f"other_{name}" for name in self._parameters]

    def _inputs(self, names: Sequence[str], purpose: str = "") -> str:
        """A leaf cannot be written to, and the inputs have to last for a second run."""
        written, texts = written_inputs(self._forward.graph), []
        for position, (name, parameter) in enumerate(zip(names, self._parameters, strict=True)):
            if parameter in self._leaves:
                name = f"{name}.detach().requires_grad_()" if purpose else f"leaves[{self._leaves.index(parameter)}]"
            texts.append(f"{name}.clone()" if position in written else name)
        return f"[{', '.join(texts)}]"

    def _by_the_harness(self) -> Parts:
        case, backend = self._result.case, self._backend
        calls = references(case).inputs[: len(case.input_sets)]
        rows = [[f"{name}{number or ''}" for name in self._parameters] for number in range(len(calls))]
        named = zip(rows, calls, strict=True)
        statements = [line for row, call in named for line in input_lines(row, call[: len(row)])]
        statements += [f"{name}.requires_grad_()" for name in self._leaves]
        blocked = sorted({op_name(node) for node in self._forward.ops if node.name in case.request.in_eager})
        arguments = ["Model()", *self._parameters]
        if rows[1:]:
            arguments.append(f"extra_inputs=[{', '.join('[' + ', '.join(row) + ']' for row in rows[1:])}]")
        if blocked or case.request.blocklist:
            arguments.append(f"fusion_blocklist={[*blocked, *case.request.blocklist]}")
        statements += [
            f"backend = {backend.spec}",
            f"with session.using(backend, backend_options={backend.options!r}, captures=('trace',), isolation=False):",
            indented([f"utils.compare_tracing_methods({', '.join(arguments)})"]),
        ]
        return ["import torch", "from lowering_tests import session, utils"], [self._model()], statements
