"""What is known about each op, in one table. The error budget and the second inputs both read it.

An op with no row is taken to round many times, to be smooth, and to accept whatever eager accepts.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor
from torch._ops import OpOverload
from torch.fx import Node

from lowering_tests.common import opnames
from lowering_tests.graph import formulas, validity
from lowering_tests.graph.schema import op_name
from lowering_tests.graph.validity import Arguments


@dataclass(frozen=True)
class Facts:
    #: It only moves or selects data, or has one right result for other reasons.
    exact: bool = False
    #: It converts between types.
    casts: bool = False
    #: A right kernel takes its operands as they are, and rounds only the result.
    rounds_once: bool = False
    #: Every kernel gives the exact result if the type can hold it.
    exact_if_it_fits: bool = False
    #: A tiny change of a float operand may change the result by a lot.
    jumps: bool = False
    #: It is `x * gate(x)`, where the gate may round near 1.
    gated: bool = False
    #: It interpolates at places that each kernel works out in floats, or is the backward kernel of such an op.
    interpolates: bool = False
    #: Right kernels store values between its stages in the operands' own type.
    staged: bool = False
    #: Eager's kernel has a float32 constant, even for float64 operands.
    has_float32_constant: bool = False
    #: Computes it in the default float type, for an op whose own kernel takes only narrow types.
    formula: Callable[[Arguments], Tensor] | None = None
    #: Its meaning depends on the width of its type.
    width_dependent: bool = False
    #: About how many terms it sums into one result. By default the sizes tell.
    terms: Callable[[Arguments], float] | None = None
    #: The operands that are added after the sum, which may have been rounded by then.
    addends: tuple[str, ...] = ("bias", "running_mean")
    #: It may give tied elements in any order.
    orders: bool = False
    #: It gives elements with their indices, and the docs do not say which of several equal ones gets the gradient.
    picks: bool = False
    #: Its second and third results are statistics for its backward kernel.
    saves_statistics: bool = False
    #: Its part in a graph that PT2E has quantized: "quantize", "dequantize" or "scale".
    int8: str = ""
    #: Its result shows whatever the memory held.
    uninitialised: bool = False
    #: What a call must satisfy to mean the same everywhere, though eager does not check it.
    needs: Callable[[Arguments], bool] | None = None
    #: How its right results may differ from each other, as `oracle/open_results.py` names the ways.
    choice: str = ""
    #: For the choice "undefined": the elements of the result that may be anything.
    undefined: Callable[[Arguments], Tensor] | None = None
    #: Its result depends on where an operand lies in memory, though it is no view.
    reads_layout: bool = False
    #: Why PyTorch has no one answer for this call; empty if it has.
    open_because: Callable[[Arguments], str] | None = None
    #: Arguments that have to agree with each other, or that hold packed bytes, and so cannot be varied.
    coupled: tuple[str, ...] = ()


_TABLE: dict[str, Facts] = defaultdict(Facts)
_UNKNOWN = Facts()


def facts(node: Node) -> Facts:
    return _TABLE.get(op_name(node), _UNKNOWN)


def facts_of(op: OpOverload) -> Facts:
    return _TABLE.get(opnames.canonical(op._schema.name), _UNKNOWN)


def _row(names: str, **known: Any) -> None:
    """A name with `#` stands for its 1d, 2d and 3d forms."""
    for name in {opnames.canonical(word.replace("#", rank)) for word in names.split() for rank in "123"}:
        _TABLE[name] = replace(_TABLE[name], **known)


def _per_group(call: Arguments) -> float:
    """The statistics sum over a group, and the gradient of a weight over its channel."""
    groups = len(call["input"]) * call.get("num_groups", call.get("group"))
    return max(call["input"].numel() / max(1, groups), _per_channel(call))


def _filter_size(call: Arguments) -> float:
    weight = call["weight"]
    return weight.numel() / max(1, min(weight.shape[:2]))


def _inner_size(name: str) -> Callable[[Arguments], float]:
    return lambda call: call[name].shape[-1]


def _per_channel(call: Arguments) -> float:
    return math.prod(call["input"].shape[2:])


def _per_batch(call: Arguments) -> float:
    return 1 if call.get("training") is False else len(call["input"]) * _per_channel(call)


_row(" ".join(opnames.VIEW_OPS | opnames.NO_OPS | opnames.SHAPE_OPS | opnames.FACTORY_OPS), exact=True)
_row("arange linspace", exact=False)
_row(
    "abs neg relu relu6 hardtanh clamp clamp_min clamp_max threshold hardshrink where masked_fill masked_scatter "
    "masked_select fill zero nan_to_num copysign nextafter maximum minimum fmax fmin max min amax amin aminmax cummax "
    "cummin sort topk median nanmedian kthvalue mode cat stack repeat repeat_interleave tile flip roll tril triu "
    "gather index index_select take embedding slice_scatter select_scatter diagonal_scatter pixel_shuffle "
    "pixel_unshuffle channel_shuffle pad constant_pad_nd reflection_pad#d replication_pad#d max_pool#d "
    "max_pool#d_with_indices quantized_max_pool#d adaptive_max_pool#d upsample_nearest#d _upsample_nearest_exact#d "
    "quantized::cat quantized::relu6 quantized::max_pool#d",
    exact=True,
)
_row("to _to_copy type_as copy", exact=True, casts=True, needs=validity.fits_the_integer_type)
_row("ceil floor round trunc fix sign sgn heaviside", exact=True, jumps=True)
_row("floor_divide fmod remainder frac", jumps=True, exact_if_it_fits=True)
_row("grid_sampler grid_sampler_2d grid_sampler_3d atan2 threshold hardshrink copysign", jumps=True)
_row("add sub rsub mul", rounds_once=True, exact_if_it_fits=True)
_row("div sqrt reciprocal sin cos tan", rounds_once=True)
_row("gelu silu mish glu", gated=True)
_RESIZES = (
    "upsample_linear1d upsample_bilinear2d upsample_bicubic2d upsample_trilinear3d "
    "_upsample_bilinear2d_aa _upsample_bicubic2d_aa _upsample_lanczos2d_aa "
)
_row(_RESIZES + _RESIZES.replace(" ", "_backward "), interpolates=True)
_row("nextafter nan_to_num frexp", width_dependent=True)
_row("topk sort argsort median nanmedian kthvalue mode", orders=True)
_row("topk sort median nanmedian kthvalue mode cummax cummin max_pool#d_with_indices adaptive_max_pool#d", picks=True)
_row("threshold_backward hardtanh_backward hardshrink_backward softshrink_backward", exact=True, jumps=True)
_row(
    "leaky_relu_backward elu_backward hardsigmoid_backward hardswish_backward _prelu_kernel_backward logit_backward "
    "rrelu_with_noise_backward grid_sampler_#d_backward smooth_l1_loss_backward",
    jumps=True,
)
_row(
    "native_layer_norm native_group_norm native_batch_norm _native_batch_norm_legit _batch_norm_no_update "
    "_native_batch_norm_legit_no_training _batch_norm_with_update",
    saves_statistics=True,
)
_row("hardsigmoid_backward", has_float32_constant=True)
_row("select_backward slice_backward diagonal_backward", exact=True)
for _part, _ops in {
    "quantize": "quantize_per_tensor quantize_per_channel",
    "dequantize": "dequantize_per_tensor dequantize_per_channel",
    "scale": "choose_qparams choose_qparams_symmetric",
}.items():
    _row(" ".join(f"quantized_decomposed::{op}" for op in _ops.split()), int8=_part, exact=True, width_dependent=True)
_row("empty empty_like empty_strided empty_permuted new_empty new_empty_strided", uninitialised=True)

_row("conv#d conv_transpose#d convolution _convolution _convolution_mode", terms=_filter_size)
_row("mm bmm matmul mv dot", terms=_inner_size("self"))
_row("einsum", terms=lambda call: max(size for each in call["tensors"] for size in (1, *each.shape)))
_row("_foreach_norm", terms=lambda call: max(each.numel() for each in call["self"]))
_row("linear", terms=_inner_size("input"))
_row("addmm", terms=_inner_size("mat1"), addends=("self",))
_row("baddbmm", terms=_inner_size("batch1"), addends=("self",))
_row("_scaled_mm", terms=_inner_size("self"), formula=formulas.scaled_mm)
_row("_weight_int8pack_mm", terms=_inner_size("self"), formula=formulas.weight_int8pack_mm)
_row("_weight_int4pack_mm_for_cpu", terms=_inner_size("self"), formula=formulas.weight_int4pack_mm)
_row("torchao::dequantize_affine", terms=lambda call: 1, formula=formulas.dequantize_affine)
_row("layer_norm native_layer_norm rms_norm", terms=lambda call: math.prod(call["normalized_shape"]))
_row("native_layer_norm_backward", terms=lambda call: math.prod(call["normalized_shape"]))
_row("group_norm native_group_norm native_group_norm_backward", terms=_per_group)
_row("instance_norm", terms=_per_channel)
_row("batch_norm native_batch_norm _native_batch_norm_legit _batch_norm_impl_index", terms=_per_batch)
_row("_native_batch_norm_legit_no_training", terms=lambda call: 1)
_row("embedding_bag _embedding_bag _embedding_bag_forward_only", terms=lambda call: call["indices"].numel())
_row("scaled_dot_product_attention", terms=lambda call: max(call["key"].shape[-2:]), staged=True)
_row("lstm gru rnn_tanh rnn_relu lstm_cell gru_cell bilinear grid_sampler grid_sampler_#d", staged=True)

_row(" ".join(opnames.SHAPE_OPS), reads_layout=True)
_row("as_strided_copy as_strided_scatter _reshape_alias_copy view_copy resize resize_as set", reads_layout=True)

_row(
    "scatter index_put _unsafe_index_put index_copy put max_unpool#d",
    choice="writes",
    needs=validity.writes_each_element_once,
)
_row("to _to_copy type_as copy", choice="undefined", undefined=validity.outside_the_integer_type)
_row("__rshift__ bitwise_right_shift", choice="undefined", undefined=validity.shifts_out_of_range)
_row("searchsorted bucketize", choice="undefined", undefined=validity.unsorted_sequence)
_row("polar", choice="undefined", undefined=validity.outside_polar_coordinates)
_row("mvlgamma special_multigammaln", choice="undefined", undefined=validity.outside_mvlgamma)
_row("cummax cummin max_pool#d_with_indices adaptive_max_pool#d", choice="ties")
_row("mode", choice="mode")
_row("_unique _unique2 unique_dim", choice="unique")
_row("svd linalg_svd _linalg_svd", choice="svd")
_row("qr linalg_qr", choice="qr")
_row("linalg_eigh _linalg_eigh", choice="eigh")
_row("linalg_eig linalg_eigvals _linalg_eigvals", choice="eig")
_row("linalg_lu linalg_lu_factor linalg_lu_factor_ex _lu_with_info", choice="lu")

_row("embedding_bag _embedding_bag _embedding_bag_forward_only", open_because=validity.indices_past_the_last_bag)
_row("embedding_bag _embedding_bag _embedding_bag_forward_only", needs=validity.offsets_rise)
_row(
    "quantized::embedding_bag_byte_rowwise_offsets quantized::embedding_bag_4bit_rowwise_offsets "
    "quantized::embedding_bag_byte quantized::embedding_bag_4bit",
    needs=validity.offsets_rise,
    coupled=("weight", "compressed_indices_mapping"),
)
_row("native_group_norm", needs=validity.affine_is_dense)
_row("searchsorted bucketize", needs=validity.sequence_is_sorted, coupled=("sorter",))
_row("quantize_per_tensor quantize_per_channel", needs=validity.none_is_halfway)
_row("quantized_decomposed::quantize_per_tensor", needs=validity.few_are_halfway)
_row("div floor_divide fmod remainder", needs=validity.quotient_fits)
_row("__lshift__ __rshift__ bitwise_left_shift bitwise_right_shift", needs=validity.shift_is_in_range)
_row("softmax _softmax log_softmax _log_softmax _safe_softmax", needs=validity.no_row_is_masked_out)
_row("scaled_dot_product_attention", needs=validity.no_row_is_masked_out)
_row("max_pool#d_with_indices_backward adaptive_max_pool#d_backward", coupled=("self", "indices"))
_row("native_layer_norm_backward native_group_norm_backward", coupled=("input", "mean", "rstd"))
_row("native_batch_norm_backward", coupled=("input", "save_mean", "save_invstd"))
_row("lstm gru rnn_tanh rnn_relu _pad_packed_sequence _pack_padded_sequence", coupled=("batch_sizes", "lengths"))
