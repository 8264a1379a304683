"""Made-up records and run folders, for the tests of everything that reads them."""

from lowering_tests import cli
from lowering_tests.common.opnames import canonical
from lowering_tests.common.verdicts import CAPTURES, Placement, Verdict
from lowering_tests.records.record import Record
from lowering_tests.records.writer import RunWriter

MARKUP = "</script><img src=x onerror=alert(1)> `a|b` {{ 7 * 7 }}"


def check(ops="add", name="basic", verdict="pass", *, place=None, **fields):
    """A check of `ops` ("add", "conv2d relu") that is called nodes/add_test.py::TestIt::test_basic."""
    names = [canonical(op) for op in ops.split()]
    place = Placement(place or ("fallback" if verdict in ("fallback", "unsupported") else "lowered"))
    ran = names if verdict not in ("crash", "skipped") else []
    defaults = {
        "test": f"nodes/{'_'.join(ops.split())}_test.py::TestIt::test_{name}",
        "backend": "mine",
        "capture": "trace",
        "dtype": "float32",
        "ops": names,
        "placement": dict.fromkeys(ran, place),
        "overloads": {op: {f"{op.replace('::', '.')}.default": place} for op in ran},
    }
    return Record(**{**defaults, **fields}, verdict=Verdict(verdict))


def grid(*arguments, **fields):
    """The same check in each capture and two dtypes."""
    cells = [(capture, dtype) for capture in CAPTURES for dtype in ("float32", "float16")]
    return [check(*arguments, capture=capture, dtype=dtype, **fields) for capture, dtype in cells]


def write_run(folder, records, complete=True, reproducer=None, **header):
    defaults = {
        "command": "run",
        "backend": "mine",
        "backend_options": {},
        "versions": {"lowering-tests": "0.1.0", "torch": "2.13.0"},
        "seed": 0,
        "arguments": ["run"],
        "shard": None,
        "selection": {"quick": False},
    }
    writer = RunWriter(folder, defaults | header)
    for record in records:
        writer.add(record, reproducer(record) if reproducer and record.verdict.is_failure else None)
    writer.finish(complete)
    return folder


def two_backends(folder):
    """`mine` is right. `theirs` has a mismatch, and a known refusal in one capture."""
    theirs = [
        *grid("add", budget_used=0.02),
        check("relu", budget_used=0.4),
        check("relu", "nan", "mismatch", dtype="float16", budget_used=50.0, message="got 0, eager nan"),
        check("sin", verdict="unsupported", known="ticket 12"),
        check("sin", capture="export"),
    ]
    write_run(folder / "a", [*grid("add"), *grid("relu")])
    write_run(folder / "b", theirs, backend="theirs", reproducer=lambda record: f"import torch  # {record.test}")
    return folder


def marked_up_run(folder):
    """An incomplete run with `MARKUP` wherever a user's text can be."""
    lists = dict.fromkeys(("passes", "files", "traits"), [MARKUP])
    record = check(name=MARKUP, verdict="error", message=MARKUP, known=MARKUP, workaround=MARKUP, **lists)
    return write_run(folder, [record], False, lambda _: MARKUP, backend=MARKUP, arguments=[MARKUP])


def command(capsys, *words):
    """The exit code of `lowering-tests WORDS`, and all that it printed."""
    code = cli.main([str(word) for word in words])
    printed = capsys.readouterr()
    return code, printed.out + printed.err
