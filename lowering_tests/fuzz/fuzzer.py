"""Checks graphs on a backend, and traces each failure to the fewest ops that show it."""

import contextlib
import math
import re
import time
import zlib
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

import torch
from torch.fx import Node

from lowering_tests.common.verdicts import Placement, Verdict
from lowering_tests.diagnose.blame import wrong_alone
from lowering_tests.diagnose.shrink import isolate, shrink
from lowering_tests.emit.pattern_test import pattern_test
from lowering_tests.emit.reproducer import write_reproducer
from lowering_tests.engine.backward import NoGradient, as_compiled
from lowering_tests.engine.case import Calls, Case, Label
from lowering_tests.engine.references import references
from lowering_tests.engine.request import Request
from lowering_tests.engine.result import Result
from lowering_tests.findings import key_of
from lowering_tests.fuzz import changes
from lowering_tests.fuzz.graphs import Graphs
from lowering_tests.fuzz.like import NearMisses
from lowering_tests.fuzz.rng import Rng
from lowering_tests.fuzz.tape import Graph
from lowering_tests.graph.program import call_target
from lowering_tests.graph.schema import is_op
from lowering_tests.graph.tensors import identical, main_dtype
from lowering_tests.records.record import FUZZ, Record
from lowering_tests.run.session import Session

_WORDS_IN_A_NAME = 8


class GraphEnding(StrEnum):
    PASSED = "passed"
    IN_EAGER = "right, with ops left in eager"
    UNCHANGED = "run by PyTorch just as they were"
    UNDECIDED = "undecidable"
    AVOIDED = "skipped for a call that fails alone"
    ONE_OP = "failed because of one op"
    TOGETHER = "failed although each op is right alone"


@dataclass
class Report:
    """What became of one graph."""

    ending: GraphEnding
    #: The record of a graph that did not fail, or of a failure that this process had not met. Each has its reproducer.
    records: list[tuple[Record, str | None]] = field(default_factory=list)
    #: The source of a test that shows the new failure.
    test: str | None = None
    #: The test id of the finding that the graph belongs to, new or not.
    finding: str | None = None

    def followed_by(self, backward: "Report") -> "Report":
        """For a graph whose forward pass is right. A backward pass that was not judged leaves its ending as it is."""
        is_silent = backward.ending in (GraphEnding.PASSED, GraphEnding.UNDECIDED, GraphEnding.AVOIDED)
        ending = self.ending if is_silent else backward.ending
        return replace(backward, ending=ending, records=[*self.records, *backward.records])


def case_of(graph: Graph) -> Case:
    # The fixed suite shows which ops are lowered. Here a graph is still worth checking with some left in eager.
    label = Label(dtype=main_dtype(graph.input_sets[0]))
    return Case(graph.program, Calls(graph.input_sets), Request(proves_placement=False), label)


class Fuzzer:
    def __init__(self, run: Session, deadline: float | None = None, like: Graph | None = None) -> None:
        """After the `deadline`, as `time.time()` gives it, no more graphs are judged. `like` is a user's block."""
        self._run, self._engine, self._deadline = run, run.engine, deadline or math.inf
        #: The number of the graph that each case of the present chunk is, or is a piece of.
        self._numbers: dict[Case, int] = {}
        self._graphs = NearMisses(run.settings.seed, like) if like else Graphs(run.settings.seed, run.settings.ops)
        #: For each kind of call, how much more often it has been part of a right graph than it has failed alone.
        self._credit: Counter[int] = Counter()
        self._avoided: set[int] = set()
        #: Those of them that are avoided for a wrong result.
        self._wrong: set[int] = set()
        #: The test id of each failure met so far, by what it looks like before it is shrunk, and after.
        self._findings: dict[Hashable, str] = {}

    @property
    def is_late(self) -> bool:
        return time.time() > self._deadline

    def check(self, numbers: Sequence[int]) -> Iterator[Report]:
        """One report for each graph. They share compiles where the backend allows it."""
        self._numbers.clear()
        for report in self._reports(numbers):
            report.records += self._run.shared_records(lambda case: f"{FUZZ}graph {self._numbers[case]}")
            yield report

    def _reports(self, numbers: Sequence[int]) -> Iterator[Report]:
        graphs = {number: self._graphs[number] for number in numbers}
        right: dict[int, Report] = {}
        for number, report in self._check({case_of(graph): (number, graph) for number, graph in graphs.items()}):
            has_no_failure = report.ending in (
                GraphEnding.PASSED,
                GraphEnding.IN_EAGER,
                GraphEnding.UNCHANGED,
                GraphEnding.UNDECIDED,
            )
            if self._run.settings.grad and has_no_failure:
                right[number] = report
            else:
                yield report
        made = {number: self._backward(graphs[number], number) for number in right}
        backward = {found[0]: (number, found[1]) for number, found in made.items() if found}
        for number, report in self._check(backward):
            yield right.pop(number).followed_by(report)
        yield from right.values()

    def _backward(self, graph: Graph, number: int) -> tuple[Case, Graph] | None:
        """The check of its gradients by every float input and weight, and the graph that this is for."""
        for each in (*changes.for_training(graph, Rng(self._run.settings.seed, number)), graph):
            for node in each.program.weights:
                node.meta["parameter"] = node.name
            with contextlib.suppress(NoGradient):
                if (case := self._engine.backward(case_of(each))) and references(case).is_runnable:
                    return case, each
        return None

    def _check(self, graphs: Mapping[Case, tuple[int, Graph]]) -> Iterator[tuple[int, Report]]:
        kinds = {case: _kinds_of_call(case) for case in graphs}
        cases = [case for case in graphs if self._avoided.isdisjoint(kinds[case].values())]
        yield from ((number, Report(GraphEnding.AVOIDED)) for case, (number, _) in graphs.items() if case not in cases)
        self._numbers.update((case, number) for case, (number, _) in graphs.items())
        failures = []
        for result in self._engine.check_together(cases):
            if result.verdict.is_failure:
                failures.append(result)
            else:
                number = graphs[result.case][0]
                yield number, self._without_failure(result, number, kinds[result.case])
            if self.is_late:
                break
        for result in failures:
            number, graph = graphs[result.case]
            # A call that is declined, or that raises, explains no wrong result.
            excuses = self._wrong if result.verdict == Verdict.MISMATCH else self._avoided
            if excuses.isdisjoint(kinds[result.case].values()):
                origin = f"graph {number} of seed {self._run.settings.seed}: {'; '.join(graph.origin)}"
                yield number, self._traced(result, origin, number)
            else:
                yield number, Report(GraphEnding.AVOIDED)

    def _without_failure(self, result: Result, number: int, kinds: dict[Node, int]) -> Report:
        outcome = result.outcome
        assert outcome is not None
        self._avoided.update(kind for node, kind in kinds.items() if node.name in outcome.declined)
        if result.verdict == Verdict.PASS:
            self._credit.update(set(kinds.values()))
        report = Report(GraphEnding.PASSED if result.verdict == Verdict.PASS else GraphEnding.UNDECIDED)
        self._run.begin_test(f"{FUZZ}graph")
        self._run.sink = lambda record, reproducer: report.records.append((record, reproducer))
        self._run.publish(result, number)
        in_eager = {Placement.FALLBACK, Placement.PARTIAL}.intersection(outcome.placement.values())
        if report.ending == GraphEnding.PASSED and in_eager:
            # Eager has computed part of the answer, so the graph has earned no `pass`.
            is_eagers = all(map(identical, outcome.results[0], result.expectations[0].expected))
            return Report(GraphEnding.UNCHANGED if outcome.ran_unchanged and is_eagers else GraphEnding.IN_EAGER)
        return report

    def _traced(self, result: Result, origin: str, number: int) -> Report:
        if culprit := self._wrong_alone(result, number):
            # NaN would be the reason, and not the kind of call.
            if "non_finite" not in references(culprit.case).traits:
                self._credit.subtract(kinds := _kinds_of_call(culprit.case).values())
                self._avoided.update(kind for kind in kinds if self._credit[kind] < 0)
                if culprit.verdict == Verdict.MISMATCH:
                    self._wrong.update(self._avoided.intersection(kinds))
            return self._filed(culprit, origin, number)
        return self._filed(isolate(self._engine, result), origin, number)

    def _wrong_alone(self, result: Result, number: int) -> Result | None:
        culprit, tried = wrong_alone(self._engine, result)
        self._numbers.update(dict.fromkeys(tried, number))
        return culprit

    def _filed(self, result: Result, origin: str, number: int) -> Report:
        result = self._run.explain(result, with_stage=False)
        first = self._record(result)
        ending, before = GraphEnding.TOGETHER if first.together else GraphEnding.ONE_OP, likeness(first)
        if before in self._findings:
            return Report(ending, finding=self._findings[before])
        smallest = shrink(self._engine, result)
        if first.together and self._wrong_alone(smallest, number):
            # Shrinking has led to another bug.
            smallest = self._run.explain(result)
        record = self._record(smallest)
        is_new = likeness(record) not in self._findings
        self._findings[before] = self._findings.setdefault(likeness(record), record.test)
        if not is_new:
            return Report(ending, finding=self._findings[before])
        record.shrunk, record.message = True, f"{record.message}\nfound in {origin}"
        reproducer = write_reproducer(smallest, record, self._run.backend, self._run.folder)
        if smallest.outcome and smallest.outcome.printed.strip():
            record.attachments["log"] = smallest.outcome.printed.encode()
        self._run.attach_files(smallest, record)
        return Report(ending, [(record, reproducer)], pattern_test(smallest, record), record.test)

    def _record(self, result: Result) -> Record:
        """Its test id is the same under every seed, so that a known-failure entry can name it."""
        together = len(as_compiled(result.case).program.ops) > 1
        key = key_of(self._run.record(result, together=together))
        ops = "+".join(op.partition("::")[2] for op in key.ops)
        words = re.findall(r"[a-z0-9]+", f"{key.verdict} {key.what}".lower())
        if len(words) > _WORDS_IN_A_NAME:
            words = [*words[:_WORDS_IN_A_NAME], f"{zlib.crc32(key.what.encode()):08x}"]
        name = "_".join([*words, "backward"] if key.backward else words)
        self._run.begin_test(FUZZ + (f"{ops}::{name}" if ops else name))
        return self._run.record(result, together=together)


def likeness(record: Record) -> Hashable:
    # One that is waived must not hide a like one that is not.
    return key_of(record)._replace(stage=None), record.is_expected


def _kinds_of_call(case: Case) -> dict[Node, int]:
    """A number for each op, which is the same for calls that a backend is likely to treat alike."""
    kinds = {}

    def outline(value: Any) -> Any:
        if torch.is_tensor(value):
            return value.dtype, value.dim()
        if isinstance(value, list):
            return tuple(map(outline, value))
        return type(value) if type(value) in (int, float) else value

    def note(node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if is_op(node):
            arguments = outline([*args, *kwargs, *kwargs.values()])
            kinds[node] = hash((node.target, arguments, len(case.input_sets), case.label.mode))
        return call_target(node, args, kwargs)

    case.program.evaluate(case.input_sets[0], note)
    return kinds
