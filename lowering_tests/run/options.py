"""The options of a run, shared by `lowering-tests run`, the pytest plugin, `scan`, `fuzz` and `model`."""

import argparse
import contextlib
import os
from collections.abc import Callable, Sequence
from typing import Any

from lowering_tests.backends import hardware
from lowering_tests.common import opnames
from lowering_tests.common.limits import DEFAULT_TIMEOUT
from lowering_tests.common.traits import MEANINGS, trait_names
from lowering_tests.common.verdicts import CAPTURES, DTYPE_SPELLINGS, DTYPES, PRECISIONS, SCHEMES, Verdict, int8_dtype
from lowering_tests.engine.settings import Settings, backend_from_environment
from lowering_tests.errors import UsageError, did_you_mean

#: The pytest marker by which a user's test shares compiles.
MAY_RUN_TWICE = "lowering_may_run_twice"


def _one_of(choices: Sequence[str], **spellings: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        word = text.strip().lower().removeprefix("torch.")
        word = spellings.get(word, word)
        if word not in choices:
            raise argparse.ArgumentTypeError(
                f"{text!r} is not one of {', '.join(choices)}.{did_you_mean(word, choices)}"
            )
        return word

    return parse


def _key_value(text: str) -> str:
    if not all(text.partition("=")[:2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form KEY=VALUE")
    return text


def duration(text: str) -> float:
    with contextlib.suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1")
    return int(text)


def cores() -> int:
    return len(os.sched_getaffinity(0))


def default_workers(namespace: Any) -> int:
    """One for each core, unless the backend runs on a device that serves fewer."""
    settings = settings_from(namespace)
    return hardware.workers_for(hardware.device_of(settings.backend, settings.backend_options), cores())


def _workers(text: str) -> int:
    if text != "auto" and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is neither a number of workers nor auto")
    return cores() if text == "auto" else int(text)


def _shard(text: str) -> str:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal() and 1 <= int(index) <= int(count)):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form I/N with I from 1 to N")
    return text


def _traits(text: str) -> str:
    try:
        return ",".join(sorted(trait_names(text)))
    except UsageError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _repeated(parse: Callable[[str], str], metavar: str, summary: str) -> dict[str, Any]:
    return {"action": "append", "type": parse, "metavar": metavar, "help": f"{summary}; may be repeated"}


def _flag(summary: str) -> dict[str, Any]:
    return {"action": "store_true", "default": None, "help": summary}


_dtype = _one_of(DTYPES, **DTYPE_SPELLINGS)

#: Values are plain, because xdist sends them to its workers. An option that is not given is None.
OPTIONS: dict[str, dict[str, Any]] = {
    "backend": {
        "metavar": "B",
        "help": "a built-in name, package.module:object, path/file.py:object, compile:NAME, device:NAME "
        "or an entry point (default: $BACKEND_NAME, or interpreter)",
    },
    "backend-option": _repeated(_key_value, "KEY=VALUE", "an option of the backend"),
    "remote": {
        "metavar": "COMMAND",
        "help": "compile here, and run in the Python that this starts, such as 'ssh board python3'",
    },
    "op": _repeated(str, "OP", "only the checks of this op"),
    "capture": _repeated(_one_of(CAPTURES), "C", "trace, script or export, in place of each test's own captures"),
    "dtype": _repeated(_dtype, "D", "cast float32 inputs and weights to float32, float16, bfloat16 or float64"),
    "quantize": _flag("check the graphs as PT2E quantizes them to int8"),
    "scheme": _repeated(
        _one_of(SCHEMES, per_channel="per-channel", per_tensor="per-tensor"),
        "S",
        f"with --quantize: {', '.join(SCHEMES)}",
    ),
    "precision": {
        "type": _one_of(PRECISIONS, **DTYPE_SPELLINGS),
        "metavar": "P",
        "help": "the backend computes float32 graphs in float16, bfloat16 or tf32, and budgets allow for that",
    },
    "grad": _flag("also check the gradients of every case"),
    "quick": _flag("only a few ordinary cases per op"),
    "layers": _flag("add the layers of today's models, at their real widths"),
    "huge": _flag("add the cases past 2**31 elements, which need 16 GB of memory"),
    "seed": {"type": int, "metavar": "N", "help": "another set of random inputs (default: 0)"},
    "shard": {"type": _shard, "metavar": "I/N", "help": "only part I of N, counted from 1"},
    "timeout": {"type": duration, "metavar": "S", "help": "seconds that the backend gets for one check (default: 300)"},
    "allow": _repeated(_one_of([verdict.value for verdict in Verdict]), "VERDICT", "do not fail on this verdict"),
    "waive": _repeated(_traits, "TRAIT", f"do not fail on cases with this trait: {', '.join(MEANINGS)}"),
    "skip": _repeated(_traits, "TRAIT", "record cases with this trait as skipped, without compiling them"),
    "known": {"metavar": "FILE", "help": "a TOML file of known failures"},
    "update-known": _flag("rewrite the --known file to explain this run"),
    "accept-new": _flag("add to the --known file only the failures that a later release of this suite has brought"),
    "out": {"metavar": "DIR", "help": "write the records and reproducers to this run folder"},
    "no-shortcuts": _flag("take the vendor's public route for every check, one compile each"),
    "no-diagnosis": _flag("give verdicts only, with no cause, stage or shrinking, which take further compiles"),
    "no-isolation": _flag("run the backend in the tests' own process, for a debugger; a crash ends the run"),
}


def destination(name: str) -> str:
    return f"lowering_{name.replace('-', '_')}"


def add_options(parser: argparse.ArgumentParser, *names: str) -> None:
    for name in names:
        parser.add_argument(f"--{name}", dest=destination(name), **OPTIONS[name])


def add_workers(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-n",
        dest="workers",
        type=_workers,
        metavar="WORKERS",
        help="processes (default: one per core, or what suits the device)",
    )


def quieten_torch() -> None:
    """Call it before torch is imported."""
    # One thread per process: the tensors are tiny, and the workers already fill the cores.
    for limit in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(limit, "1")
    # Edge cases are the point, and ATen would warn about each one on standard error.
    os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")


def given(namespace: Any, name: str) -> Any:
    return getattr(namespace, destination(name), None)


def settings_from(namespace: Any) -> Settings:
    def several(name: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(given(namespace, name) or ()))

    pairs = (text.split("=", 1) for text in several("backend-option"))
    schemes = several("scheme") or (SCHEMES if given(namespace, "quantize") else ())
    if schemes and given(namespace, "grad"):
        raise UsageError("a quantized graph has no gradients, so --quantize does not go with --grad")
    if schemes and not several("dtype") and set(several("capture")) - {"export"}:
        raise UsageError("PT2E quantizes exported graphs, so --quantize goes with no other --capture")
    return Settings(
        backend=given(namespace, "backend") or backend_from_environment(),
        backend_options={key.strip(): value for key, value in pairs},
        captures=several("capture"),
        dtypes=(*several("dtype"), *map(int8_dtype, schemes)),
        remote=given(namespace, "remote"),
        precision=given(namespace, "precision"),
        ops=tuple(map(opnames.canonical, several("op"))),
        seed=given(namespace, "seed") or 0,
        timeout=given(namespace, "timeout") or DEFAULT_TIMEOUT,
        allow=frozenset(map(Verdict, several("allow"))),
        waive=trait_names(several("waive")),
        skip=trait_names(several("skip")),
        shortcuts=not given(namespace, "no-shortcuts"),
        isolation=not given(namespace, "no-isolation"),
        diagnosis=not given(namespace, "no-diagnosis"),
        grad=bool(given(namespace, "grad")),
    )
