"""The private parts of torch and Hypothesis that this package uses. If one has moved, a run says so once, and stops.

A test holds these lists against the source. The shortcuts have their own check, of versions.
"""

import contextlib
import importlib
import pkgutil
from importlib import metadata

from lowering_tests.errors import UsageError

#: Every run needs them, and importing torch loads them.
CORE = """
    torch._C.CompilationUnit torch._C.ScriptModule torch._C.TensorBase torch._C._VariableFunctions torch._C._nn
    torch._C._are_functorch_transforms_active torch._C._current_autograd_node torch._C._dispatch_get_all_op_names
    torch._C._autograd._prepare_profiler torch._C._autograd._enable_profiler torch._C._autograd._disable_profiler
    torch._C._autograd._ProfilerResult.experimental_event_tree torch._C._profiler._ExperimentalConfig
    torch._C._profiler._RecordFunctionFast torch._C._profiler.ProfilerConfig torch._C._profiler.ProfilerState.KINETO
    torch._C._profiler.ProfilerActivity.CPU torch._decomp.decomposition_table torch._decomp.get_decompositions
    torch._jit_internal.module_has_exports torch._make_per_channel_quantized_tensor
    torch._make_per_tensor_quantized_tensor torch._ops.HigherOrderOperator torch._ops.OpOverload._can_decompose
    torch._ops.OpOverloadPacket torch._ops.OperatorBase torch._prims torch._subclasses.fake_tensor.FakeTensorMode
    torch.autograd._get_sequence_nr torch.fx.experimental._config.patch torch.jit._recursive.concrete_type_store
    torch.jit._state torch.utils._pytree.tree_map_only torch.utils._python_dispatch.TorchDispatchMode
    torch.utils._python_dispatch._disable_current_modes torch.UntypedStorage._cdata torch._C._has_storage
    torch._library.custom_ops.OPDEFS torch._C._dispatch_dump torch._C._set_deterministic_algorithms
    torch.autograd._enable_record_function torch._C._get_privateuse1_backend_name
"""
DYNAMO = """
    torch._dynamo.OptimizedModule torch._dynamo.maybe_mark_dynamic torch._dynamo.utils.counters
    torch._dynamo.utils.graph_break_reasons torch._dynamo.config._is_default torch._functorch.config
    torch._dynamo.external_utils
"""
INDUCTOR = """
    torch._inductor.list_mode_options torch._inductor.codecache.PyCodeCache.cache_clear torch._inductor.ir.ExternKernel
    torch._inductor.config._post_fusion_custom_pass torch._inductor.cpp_builder.get_cpp_compiler
    torch._inductor.list_options torch._inductor.aoti_compile_and_package torch._inductor.aoti_load_package
"""
HYPOTHESIS = """
    hypothesis.internal.conjecture.data.ConjectureData hypothesis.internal.conjecture.data.ConjectureResult
    hypothesis.internal.conjecture.data.Status hypothesis.internal.conjecture.engine.ConjectureRunner
    hypothesis.internal.conjecture.engine.RunIsComplete hypothesis.internal.conjecture.providers.HypothesisProvider
    hypothesis.internal.constants_ast.Constants hypothesis.internal.escalation.InterestingOrigin
"""
LAZY = "torch._lazy.ts_backend.init torch._lazy.metrics.counter_value"
INT8 = "torch.ao.quantization.fx._decomposed torchao.testing.pt2e._xnnpack_quantizer.XNNPACKQuantizer"
#: With Dynamo under it, this takes as long to import as torch does.
TRACER = "torch.export._trace"


def preload(module: str) -> None:
    """Imports now what would be imported later anyway. If it has moved, only time is lost."""
    with contextlib.suppress(ModuleNotFoundError):
        importlib.import_module(module)


def require(names: str) -> None:
    for name in names.split():
        try:
            pkgutil.resolve_name(name)
        except (ImportError, AttributeError):
            package = name.partition(".")[0]
            raise UsageError(
                f"{package} {metadata.version(package)} has no {name}, which this version of lowering-tests relies on. "
                f"Upgrade lowering-tests, or install the version of {package} that its constraints.txt names"
            ) from None
