"""Measures how often a dropped argument is named: plants the fault score's, several at a time, and asks for the cause.

Each fault is judged on the first check that it alone turns into a `mismatch`. It is planted beside faults in other ops,
and with `--same-op` also beside a second one in its own op.
"""

import argparse
import random
import re
import sys
import warnings
from collections.abc import Iterator, Sequence

from faults import dropped, injection, suite
from faults.model import Fault

from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.common import opnames
from lowering_tests.common.verdicts import Verdict
from lowering_tests.diagnose.explain import explain
from lowering_tests.engine.check import Engine
from lowering_tests.engine.settings import Settings
from lowering_tests.run.selection import suite_files

_IN_OTHER_OPS = 4


def _argument(fault: Fault) -> str:
    return fault.name.partition(" ")[0]


def causes(ops: Sequence[str], same_op: bool) -> Iterator[tuple[Fault, str]]:
    """Each fault with the cause that was given for it, which may be empty."""
    engine, chance = Engine(Settings(Interpreter)), random.Random(0)
    done: list[Fault] = []
    for file in (file for file in suite_files(ops) if file.parent.name == "nodes"):
        for _, case in suite.checks_of(file, 0, []):
            faults = list(
                dict.fromkeys(
                    fault for call in injection.calls_under_test(case) or () for fault in dropped.faults(call)
                )
            )
            for fault in (fault for fault in faults if fault not in done):
                with injection.with_faults(fault):
                    if engine.check(case).verdict != Verdict.MISMATCH:
                        continue
                others = [each for each in done if each.target != fault.target][-_IN_OTHER_OPS:]
                siblings = [each for each in faults if _argument(each) != _argument(fault)] if same_op else []
                with injection.with_faults(fault, *others, *chance.sample(siblings, min(1, len(siblings)))):
                    result = explain(engine, engine.check(case))
                # The second fault may undo the first, or turn it into an exception.
                if result.verdict == Verdict.MISMATCH:
                    done.append(fault)
                    yield fault, next(iter(result.causes or ()), "")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--op", action="append", default=[], help="only this op's node files; may be repeated")
    parser.add_argument("--same-op", action="store_true", help="also plant a second fault in the same op")
    options = parser.parse_args(arguments)
    warnings.simplefilter("ignore")
    named = total = 0
    for fault, cause in causes(list(map(opnames.canonical, options.op)), options.same_op):
        is_named = bool(re.search(rf"\b{_argument(fault)}\b", cause))
        named, total = named + is_named, total + 1
        if not is_named:
            print(f"{fault}: {cause or 'no cause'}", flush=True)
    print(f"{named} of {total} named with the right argument")
    return 0 if total else 1


if __name__ == "__main__":
    sys.exit(main())
