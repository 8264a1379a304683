"""Finds built-in checks that a plainly wrong backend passes: one that returns zeros, or every float times 1.05.

Exits with 1 if there is one that `EXCEPTIONS` does not explain, or if an exception is stale.
"""

import argparse
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from faults import suite

from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.common import opnames
from lowering_tests.common.verdicts import DTYPES, Verdict
from lowering_tests.engine.case import Case
from lowering_tests.engine.judge import judge
from lowering_tests.engine.references import job_of
from lowering_tests.graph.tensors import identical, is_plain
from lowering_tests.lowering.execute import execute
from lowering_tests.run.selection import suite_files

FAULTS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "zeros": torch.zeros_like,
    "times 1.05": lambda output: output * 1.05 if output.is_floating_point() or output.is_complex() else output,
}
#: A regular expression for the whole of "file::test (dtype): fault", and the rule that lets it pass.
EXCEPTIONS = {
    r"quantized_\w+_test.py::test_input_zero_dim .*": "One quantized value may be a step off, which can be all of it.",
    r"randn_test.py::test_sample_zero_dim .*: times 1.05": "One random number shows no distribution.",
}


def survivors(case: Case) -> Iterator[str]:
    """The faults that change the answer and still pass, or `skipped` if the check proves nothing as it is."""
    outcome, count = execute(job_of(case), Interpreter()), len(case.program.outputs)
    if (verdict := judge(case, outcome).verdict) != Verdict.PASS:
        yield verdict
        return
    for name, fault in FAULTS.items():

        def spoil(results: Sequence[Any], fault: Callable[[torch.Tensor], torch.Tensor] = fault) -> list[Any]:
            return [*(fault(each) if is_plain(each) else each for each in results[:count]), *results[count:]]

        wrong = replace(outcome, results=list(map(spoil, outcome.results)))
        changes = not all(map(identical, wrong.results[0], outcome.results[0]))
        if changes and judge(case, wrong).verdict == Verdict.PASS:
            yield name


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--op", action="append", default=[], help="only this op's files; may be repeated")
    parser.add_argument("--dtype", action="append", default=[], choices=DTYPES, help="in place of each test's own")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the tests' inputs")
    options = parser.parse_args(arguments)
    warnings.simplefilter("ignore")
    broken: list[str] = []
    found = [
        f"{test} ({case.label.dtype}): {fault}"
        for file in suite_files([opnames.canonical(op) for op in options.op])
        for test, case in suite.checks_of(file, options.seed, broken, tuple(options.dtype))
        for fault in survivors(case)
    ]
    excused = {line: pattern for line in found for pattern in EXCEPTIONS if re.fullmatch(pattern, line)}
    problems = [line for line in dict.fromkeys(found) if line not in excused] + [f"raises: {test}" for test in broken]
    if not options.op and not options.dtype:
        problems += [f"stale exception: {pattern}" for pattern in EXCEPTIONS.keys() - set(excused.values())]
    print(*problems, f"{len(excused)} exceptions, {len(problems)} problems", sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
