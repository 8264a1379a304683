"""Every way of naming a backend."""

import importlib
import importlib.util
import inspect
import os
import shutil
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from lowering_tests.backends import hardware
from lowering_tests.backends.lost import BackendLost
from lowering_tests.backends.route import Route
from lowering_tests.common import internals
from lowering_tests.common.limits import DEFAULT_TIMEOUT
from lowering_tests.common.traits import trait_names
from lowering_tests.common.verdicts import DTYPE_SPELLINGS, PRECISIONS, SCHEMES, Stage
from lowering_tests.errors import UsageError, did_you_mean, summarize
from lowering_tests.errors.masking import SECRETS
from lowering_tests.records.writer import package_versions

if TYPE_CHECKING:
    from lowering_tests.backends.base import Backend

DEFAULT_BACKEND = "interpreter"
ENTRY_POINT_GROUP = "lowering_tests.backends"
NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1", "OPENVINO_TELEMETRY_OPTOUT": "1"}


class BuiltIn(NamedTuple):
    target: str
    summary: str
    extra: str = ""
    modules: tuple[str, ...] = ()


_ONNX = ("onnx", "onnxruntime", "onnxscript")
BUILT_IN = {
    "interpreter": BuiltIn("interpreter:Interpreter", "NumPy reference kernels (the default)"),
    "onnxruntime": BuiltIn("onnxruntime:OnnxRuntime", "ONNX Runtime, through torch.export", "onnx", _ONNX),
    "onnxruntime-torchscript": BuiltIn(
        "onnxruntime:OnnxRuntimeTorchScript", "ONNX Runtime, through TorchScript", "onnx", _ONNX
    ),
    "openvino": BuiltIn("openvino:OpenVino", "OpenVINO, through torch.export", "openvino", ("openvino",)),
    "openvino-torchscript": BuiltIn(
        "openvino:OpenVinoTorchScript", "OpenVINO, through TorchScript", "openvino", ("openvino",)
    ),
    "tvm": BuiltIn("tvm:Tvm", "Apache TVM: Relax and LLVM", "tvm", ("tvm",)),
    "xnnpack": BuiltIn("xnnpack:Xnnpack", "ExecuTorch's XNNPACK delegate", "xnnpack", ("executorch",)),
    "iree": BuiltIn(
        "iree:Iree",
        "IREE, through iree-turbine and LLVM",
        "iree",
        ("iree", "iree.turbine", "iree.compiler", "iree.runtime"),
    ),
    "litert": BuiltIn("litert:LiteRt", "LiteRT, through litert-torch", "litert", ("litert_torch",)),
    "tosa": BuiltIn(
        "tosa:Tosa", "ExecuTorch's Arm route, on TOSA's reference model", "tosa", ("executorch", "tosa_reference_model")
    ),
    "inductor": BuiltIn("inductor:Inductor", "TorchInductor", "inductor"),
    "aotinductor": BuiltIn("aotinductor:AotInductor", "AOTInductor, through torch.export", "inductor"),
}


class Stages(NamedTuple):
    """What a backend offers for tracing a wrong result to a stage of its compile."""

    evaluates: frozenset[str] = frozenset()
    without_optimizer: str = ""
    lists_passes: bool = False
    converter_passes: tuple[str, ...] = ()

    @property
    def are_offered(self) -> bool:
        return any(self)


@dataclass
class BackendInfo:
    """What the harness knows of a backend that lives in another process."""

    name: str
    #: How to load it again from any folder; None for an object that was passed in.
    spec: str | None
    options: dict[str, str]
    versions: dict[str, str]
    batch_size: int
    waives: frozenset[str]
    #: The source of `run_backend(module, inputs)`.
    reproducer: str | None
    #: A shorter way to the vendor, for graphs of the usual types.
    route: Route | None
    differentiates: bool = False
    compiles_python: bool = False
    is_eager: bool = False
    int8_setup: Sequence[str] = ()
    precision: str | None = None
    has_quantizer: bool = False
    schemes: Sequence[str] = SCHEMES
    folds_int8_weights: bool = True
    remote: dict[str, Any] | None = None
    departures: tuple[str, ...] = ()
    stages: Stages = Stages()
    has_files: bool = False


def missing(name: str) -> str | None:
    """What to install before a built-in backend can run; None if nothing."""
    built_in = BUILT_IN[name]
    if any(importlib.util.find_spec(module) is None for module in built_in.modules):
        return f'pip install ".[{built_in.extra}]"'
    if built_in.extra == "inductor" and not shutil.which(os.environ.get("CXX", "g++")):
        return "a C++ compiler, such as g++"
    return None


def installed() -> list[str]:
    return [name for name in BUILT_IN if not missing(name)]


def entry_points() -> dict[str, metadata.EntryPoint]:
    return {point.name: point for point in metadata.entry_points(group=ENTRY_POINT_GROUP)}


def normal_name(spec: str) -> str:
    """Glow writes `Interpreter`; built-in names are taken in any letter case."""
    name = spec.strip().lower().replace("_", "-")
    return name if name in BUILT_IN else spec.strip()


def traces(spec: str) -> bool:
    """Whether the backend is sure to need `internals.TRACER`."""
    name = normal_name(spec)
    return name.startswith("compile:") or (name in BUILT_IN and name != DEFAULT_BACKEND and "torchscript" not in name)


def check_name(spec: str) -> None:
    """Raises `UsageError` for a name that cannot load, where that shows without importing anything."""
    name = normal_name(spec)
    if name in BUILT_IN:
        if remedy := missing(name):
            where = " in a checkout of lowering_tests" if remedy.startswith("pip") else ""
            raise UsageError(f"backend {name} is not installed. It needs {remedy}{where}")
    elif name.lower() in ("cuda", "xla", "mps", "xpu", "lazy", "device", "tensorrt") and name not in entry_points():
        form = {"device": "device:NAME", "tensorrt": "compile:tensorrt"}.get(name.lower(), f"device:{name.lower()}")
        raise UsageError(f"unknown backend {spec!r}. Did you mean {form}?")
    elif ":" not in name and name not in entry_points():
        raise UsageError(
            f"unknown backend {spec!r}.{did_you_mean(name.lower(), [*BUILT_IN, *entry_points()])} `lowering-tests "
            "backends` lists them; your own is named package.module:object or path/file.py:object"
        )


def import_object(spec: str) -> Any:
    """Loads `package.module:object` or `path/file.py:object`. A failure names the line of the user's code."""
    source, _, attribute = spec.rpartition(":")
    if not source or not attribute:
        raise UsageError(f"{spec!r} is not of the form path/file.py:name or package.module:name")
    found = import_source(source)
    for part in attribute.split("."):
        if not hasattr(found, part):
            raise UsageError(f"{source} has no {attribute!r}.{did_you_mean(part, dir(found))}")
        found = getattr(found, part)
    return found


def import_source(source: str) -> Any:
    """Imports `package.module` or `path/file.py`."""
    if source.endswith(".py") and not Path(source).is_file():
        raise UsageError(f"cannot import {source}: there is no file {source}")
    try:
        return _import_file(Path(source).resolve()) if source.endswith(".py") else _import_module(source)
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot import {source}: {summarize(error)}{user_line(error)}") from None


def import_lines(source: str) -> list[str]:
    """The same for a script, which is after what the import registers."""
    if not source.endswith(".py"):
        return [f"import {source}  # noqa: F401 (for what it registers)"]
    path = Path(source).resolve()
    return [
        "import runpy",
        "import sys",
        f"sys.path.append({str(path.parent)!r})",
        f"runpy.run_path({str(path)!r})  # for what it registers",
    ]


def user_line(error: BaseException) -> str:
    """Where an exception last passed through code that is not a library's, as a line to append to a message."""
    libraries = (sys.prefix, sys.base_prefix, str(Path(__file__).parents[1]), "<")
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(libraries)]
    return f"\n  at {frames[-1].filename}:{frames[-1].lineno}: {frames[-1].line}" if frames else ""


def _import_module(name: str) -> Any:
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    return importlib.import_module(name)


def _import_file(path: Path) -> Any:
    # A file called `onnxruntime.py` or `model.py` must not take the place of a package.
    name = f"lowering_tests_user_{path.stem}"
    module_spec = importlib.util.spec_from_file_location(name, path)
    assert module_spec and module_spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(module_spec)
    sys.path.append(str(path.parent))
    module_spec.loader.exec_module(module)
    return module


def _find(name: str) -> Any:
    check_name(name)
    if name in BUILT_IN:
        return import_object(f"lowering_tests.backends.{BUILT_IN[name].target}")
    kind, _, rest = name.partition(":")
    if kind == "compile":
        special = {"inductor": "dynamo:RegisteredInductor", **dict.fromkeys(hardware.TENSORRT, "tensorrt:TensorRt")}
        target = special.get(rest, "dynamo:RegisteredBackend")
        return import_object(f"lowering_tests.backends.{target}")(rest)
    if kind.lower() == "device":
        return import_object("lowering_tests.backends.device:EagerDevice")(rest)
    return import_object(name if ":" in name else entry_points()[name].value)


class Loading(NamedTuple):
    """All that it takes to load a backend again, in this process or another."""

    spec: Any
    options: Mapping[str, str]
    shortcuts: bool
    remote: str | None
    timeout: float

    def load(self) -> "Backend":
        return load(*self)


def load(
    spec: Any,
    options: Mapping[str, str] | None = None,
    shortcuts: bool = True,
    remote: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> "Backend":
    """A configured backend from a name, a `Backend` class or instance, or a function like `Backend.compile`."""
    os.environ.update(NO_TELEMETRY)
    SECRETS.add(options or {})
    internals.require(internals.CORE)
    from lowering_tests.backends.base import Backend

    try:
        found = _find(normal_name(spec)) if isinstance(spec, str) else spec
        backend = found() if isinstance(found, type) and issubclass(found, Backend) else found
        if not isinstance(backend, Backend):
            if isinstance(backend, type) or not callable(backend):
                raise UsageError(f"{spec} is neither a lowering_tests.Backend nor a function (graph, example_inputs)")
            backend = _from_function(backend)
        if type(backend).compile is Backend.compile:
            raise UsageError(f"{type(backend).__name__} does not define compile(graph, example_inputs)")
        backend.name = backend.name or type(backend).__name__
        backend.shortcuts = shortcuts
        if remote:
            backend.remote_machine = backend.connect(remote, timeout)
        backend.configure(options or {})
        SECRETS.add(backend.options)
        hardware.prepare(backend.name, str(backend.device), declared_precision(backend))
    except UsageError:
        raise
    except BackendLost as lost:
        raise UsageError(f"the remote `{remote}` did not start: {lost}") from None
    except Exception as error:
        raise UsageError(f"backend {spec} failed to start: {summarize(error)}{user_line(error)}") from None
    return backend


def declared_precision(backend: "Backend") -> str | None:
    """Any other value declares nothing, since an adapter may have an attribute of this name for its own use."""
    name = str(backend.precision).lower().removeprefix("torch.")
    name = DTYPE_SPELLINGS.get(name, name)
    return name if name in PRECISIONS else None


def _departures(backend: "Backend") -> tuple[str, ...]:
    own = [backend.departures] if isinstance(backend.departures, str) else backend.departures
    return *own, *hardware.departures(str(backend.device), declared_precision(backend))


def _from_function(function: Callable[..., Any]) -> "Backend":
    from lowering_tests.backends.base import Backend

    class FunctionBackend(Backend):
        name = getattr(function, "__name__", type(function).__name__)

        def compile(self, graph: Any, example_inputs: Any) -> Any:
            return function(graph, example_inputs)

    return FunctionBackend()


def _defines(backend: "Backend", method: str) -> bool:
    """An adapter may have an attribute of that name for its own use."""
    found = getattr(backend, method)
    return inspect.ismethod(found) and found.__qualname__ != f"Backend.{method}"


def _evaluated_stages(backend: "Backend") -> list[str]:
    stages = [backend.evaluates] if isinstance(backend.evaluates, str) else list(backend.evaluates)
    for stage in stages:
        if stage not in (Stage.CAPTURE, Stage.CONVERT, Stage.OPTIMIZE):
            raise UsageError(f"backend {backend.name} evaluates {stage!r}, which is not capture, convert or optimize")
    return stages


def describe(backend: "Backend", spec: Any) -> BackendInfo:
    portable = normal_name(spec) if isinstance(spec, str) else None
    source, _, attribute = (portable or "").rpartition(":")
    if source.endswith(".py"):
        portable = f"{Path(source).resolve()}:{attribute}"
    return BackendInfo(
        name=backend.name,
        spec=portable,
        options={key: str(value) for key, value in backend.options.items()},
        versions=package_versions(backend.packages),
        batch_size=backend.batch_size if backend.shortcuts else 1,
        waives=trait_names(backend.waives),
        reproducer=backend.reproducer(),
        route=getattr(backend, "route", lambda: None)(),
        differentiates=backend.differentiates,
        compiles_python=backend.compiles_python,
        is_eager=backend.is_eager,
        int8_setup=backend.int8_setup(),
        precision=declared_precision(backend),
        remote=backend.remote_machine,
        has_quantizer=_defines(backend, "quantizer"),
        schemes=tuple(backend.schemes),
        folds_int8_weights=backend.folds_int8_weights,
        departures=_departures(backend),
        stages=Stages(
            frozenset(_evaluated_stages(backend)),
            backend.without_optimizer,
            _defines(backend, "passes"),
            tuple(backend.converter_passes),
        ),
        has_files=_defines(backend, "files"),
    )
