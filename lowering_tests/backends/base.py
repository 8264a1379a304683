"""What a backend is."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar, NamedTuple

import torch

from lowering_tests.common.verdicts import SCHEMES, Placement, Stage
from lowering_tests.errors import UsageError, did_you_mean

Compiled = Callable[..., Sequence[torch.Tensor]]

MARSHALLING_SCOPE = "lowering_tests::marshalling"
#: An eager backend runs each node in a scope of this name and the node's, and notes there each op that fell back.
NODE_SCOPE, FELL_BACK_SCOPE = "lowering_tests::node ", "lowering_tests::fell back "
#: A key of `graph.meta`, which is true if `Backend.kernels` is going to be called.
ASKS_FOR_KERNELS = "lowering_tests.asks_for_kernels"
#: A key of `graph.meta`, with an `AsWritten`, if the graph is the whole of a user's own module.
AS_WRITTEN = "lowering_tests.as_written"


class AsWritten(NamedTuple):
    #: Takes a function such as `torch.compile`, and applies it to the user's module. The result is called as the graph.
    compiled_by: Callable[[Callable[[Any], Any]], Compiled]
    #: `str(graph.graph)` of the graph that the module stands for.
    graph_text: str


class GraphBreak(NamedTuple):
    """A place at which a compiler of Python has handed control back to the interpreter."""

    reason: str
    where: str
    #: The name of the node, if it is known.
    node: str | None = None

    def __str__(self) -> str:
        return f"{self.reason}, at {self.where}"


class DynamicDim(NamedTuple):
    """A dimension whose size changes between calls. Dimensions with the same name always have the same size."""

    name: str
    min: int
    max: int


class Kernel(NamedTuple):
    #: The vendor's own name for it.
    name: str
    is_int8: bool


def dynamic_dims(graph: torch.fx.GraphModule) -> list[dict[int, DynamicDim]]:
    """For each input of `graph`, the dimensions that one compile has to serve at several sizes."""
    return [node.meta.get("dynamic", {}) for node in graph.graph.find_nodes(op="placeholder")]


def scope(name: str) -> AbstractContextManager[Any]:
    """A named part of the profiler's tree of calls."""
    return torch._C._profiler._RecordFunctionFast(name)


def marshalling() -> AbstractContextManager[Any]:
    """Marks the copies and views that carry tensors to and from a backend, so they are not taken for the op under test.

    It excuses data movement only: a compute kernel inside it still counts as fallback.
    """
    return scope(MARSHALLING_SCOPE)


class Backend:
    """A compiler under test. Only `compile` is required. The source has a comment on each attribute."""

    name: str = ""
    #: Where the graph's weights and inputs are put. The option `device` overrides it.
    device: str = "cpu"
    #: Ops to rewrite before `compile` sees them, as `torch._decomp.get_decompositions` returns them.
    decompositions: Mapping[Any, Callable[..., Any]] = {}
    #: Whether an op with only constant inputs may be computed at compile time, and so proves no kernel.
    folds_constants: bool = True
    #: Whether inputs that overlap in memory may be handed to it as they are. If not, each is a copy, and a graph that
    #: writes to one of them is split there.
    takes_overlapping_inputs: bool = False
    #: Whether a buffer that the graph writes to stays a buffer, which the callable has to carry from call to call.
    #: Otherwise it is an input.
    keeps_state: bool = False
    #: Whether the callable takes part in autograd by the vendor's own route. If not, a backward pass arrives as one
    #: more graph, from the inputs and the output gradients to the input gradients.
    differentiates: bool = False
    #: Whether it compiles Python, as `torch.compile` does. A user's own module then comes along as `AS_WRITTEN`.
    compiles_python: bool = False
    #: Whether its kernels are ATen's on its device. Then only what the device hands to the CPU is a fallback.
    is_eager: bool = False
    #: `float16`, `bfloat16` or `tf32`, if it computes float32 graphs in that inside. `configure` may set it.
    precision: str | None = None
    #: The ways to quantize that it has. `--quantize` leaves the others out.
    schemes: Collection[str] = SCHEMES
    #: Whether `--quantize` stores weights in int8. If not, they stay floats with a `quantize` node behind them.
    folds_int8_weights: bool = True
    #: Exceptions that mean the same as `Unsupported`.
    refusing_errors: tuple[type[Exception], ...] = ()
    #: How many independent cases may share one compile. 1 turns batching off.
    batch_size: int = 1
    #: Traits of the cases that it does not promise to get right, as `--waive` takes them.
    waives: Collection[str] = ()
    #: Sentences on where the adapter leaves the vendor's defaults, printed with each run. `configure` may set it.
    departures: Sequence[str] = ()
    #: The keys that `--backend-option` accepts, with their defaults.
    default_options: ClassVar[Mapping[str, str]] = {}
    #: Distributions whose versions go into `run.json`.
    packages: Sequence[str] = ()
    #: The stages after which `evaluate` can run a graph.
    evaluates: Collection[str] = ()
    #: How its users turn the whole optimiser off, if `compile` does that while `optimizes` is false.
    without_optimizer: str = ""
    #: Passes that belong to the conversion, and that `compile` leaves out too if they are in `disabled_passes`.
    converter_passes: Sequence[str] = ()

    #: Set by `configure`.
    options: Mapping[str, str] = {}
    #: False under `--no-shortcuts`: take the vendor's public route and nothing else.
    shortcuts: bool = True
    #: What `connect` has returned, under `--remote`.
    remote_machine: dict[str, Any] | None = None
    #: During `quantizer`: `per-channel`, `per-tensor` or `dynamic`.
    scheme: str = "per-channel"
    #: While a wrong result is traced to its stage: what `compile` is to leave out.
    optimizes: bool = True
    disabled_passes: Sequence[str] = ()

    def configure(self, options: Mapping[str, str]) -> None:
        """Takes the user's options, once, before any compile. Override it to validate values; raise `UsageError`."""
        defaults = {"device": str(self.device), **self.default_options}
        for key in options:
            if key not in defaults:
                raise UsageError(
                    f"backend {self.name} has no option {key!r}.{did_you_mean(key, defaults)} "
                    f"Its options: {', '.join(defaults)}"
                )
        self.options = {**defaults, **options}
        self.device = self.options["device"]

    def reset(self) -> None:
        """Called when no earlier compile is going to be called again, so that the backend can forget them."""

    def supports(self, node: torch.fx.Node) -> bool:
        """Whether to hand this node to `compile`. A declined node runs in eager."""
        return True

    def compile(self, graph: torch.fx.GraphModule, example_inputs: list[torch.Tensor]) -> Compiled:
        """Returns a callable from flat tensors to a flat tuple of tensors, or raises `Unsupported`.

        The callable writes to the inputs that `graph` writes to.
        """
        raise NotImplementedError(f"{type(self).__name__} must define compile(graph, example_inputs)")

    def placement(self, graph: torch.fx.GraphModule, compiled: Compiled) -> Mapping[str, Placement]:
        """The backend's own account, by node name, of nodes that it did not lower. It can only make a verdict worse."""
        return {}

    def graph_breaks(self, graph: torch.fx.GraphModule, compiled: Compiled) -> Sequence[GraphBreak]:
        """Those that the calls so far have met. Each makes the verdict `fallback`."""
        return ()

    def ran_on(self, graph: torch.fx.GraphModule, compiled: Compiled) -> Mapping[str, Collection[str]]:
        """By node name, which of the vendor's libraries ran it. Records and findings show it."""
        return {}

    def connect(self, command: str, timeout: float) -> dict[str, Any]:
        """Under `--remote`, before `configure`: starts the other machine, and describes it for `run.json`."""
        raise UsageError(
            f"backend {self.name} cannot run on another machine. An ExportBackend with convert and start can"
        )

    def adapted(self, graph: torch.fx.GraphModule, compiled: Compiled) -> Mapping[int, Collection[str]]:
        """What the adapter did in the vendor's place in the calls so far, by the position of the input.

        The built-in adapters say `write_back` and `dense_input`. Records show it, and it changes no verdict.
        """
        return {}

    def quantizer(self) -> Any:
        """The vendor's PT2E quantizer for `self.scheme`. None takes the default one."""
        return None

    def int8_setup(self) -> list[str]:
        """The lines that the reproducer of an int8 graph needs after its imports."""
        return []

    def kernels(self, graph: torch.fx.GraphModule, compiled: Compiled) -> Sequence[Kernel] | None:
        """For a quantized graph: the kernels that run its convolutions and matrix products. None if it cannot tell."""
        return None

    def evaluate(self, stage: Stage, graph: torch.fx.GraphModule, compiled: Compiled) -> Compiled:
        """Right after `compile`: a callable that runs the graph as that stage has left it, on none of your kernels."""
        raise NotImplementedError(f"{type(self).__name__} has `evaluates`, and so must define evaluate")

    def evaluate_capture(self, graph: torch.fx.GraphModule, example_inputs: list[torch.Tensor]) -> Compiled:
        """In place of `compile`, if `evaluates` has "capture": runs in eager what PyTorch captures for the vendor."""
        return graph

    def passes(self, graph: torch.fx.GraphModule, compiled: Compiled) -> Sequence[str]:
        """Those of the optimiser that have changed the graph in the latest compile, or may have."""
        return ()

    def workaround(self, passes: Sequence[str]) -> str | None:
        """How the vendor's users compile without these passes."""
        return None

    def files(self) -> Mapping[str, str | bytes]:
        """By name, what a failure of the latest compile should keep, such as its IR. It may have raised."""
        return {}

    def compilations(self, compiled: Compiled) -> int:
        """A count that grows whenever `compiled` compiles again. The default sees `torch.compile` do so."""
        frames = torch.__dict__.get("_dynamo")
        return frames.utils.counters["stats"]["unique_graphs"] if frames else 0

    def reproducer(self) -> str | None:
        """Source that defines `run_backend(module, inputs)` with the vendor's API alone. None imports this backend.

        `module` is a `torch.nn.Module` and `inputs` a list of tensors. It returns a list of tensors, and writes to the
        inputs that `module` writes to.
        """
        return None
