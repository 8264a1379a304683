"""Faults that survive because they change no valid result. An entry is stale once a test catches its fault."""

#: A regular expression for the whole of "target: name", and the reason.
EXCUSED: dict[str, str] = {
    r".*: (cudnn_enabled?|benchmark|deterministic|allow_tf32) is always .*": "It chooses among GPU kernels.",
    r"(_?embedding(_bag)?|gather|quantized::embedding\w+)\.\w+: (scale_grad_by_freq|sparse|sparse_grad) is always .*": (
        "It only affects the gradient."
    ),
    r"embedding.default: padding_idx is always -1": "It only affects the gradient.",
    r"(clone|contiguous|empty|\w+_like|_to_copy|to)\.\w+: memory_format .*|empty_strided.default: stride .*": (
        "It sets the result's strides, which are the backend's choice."
    ),
    r"(einsum.default: path|_cdist_forward.default: compute_mode) is always None": (
        "It chooses among formulas for the same result."
    ),
    r"(expand.default: implicit|quantized::leaky_relu.default: inplace|quantized::embedding\w+.default: mode) is .*": (
        "PyTorch ignores it."
    ),
    r"(repeat_interleave.\w+: output_size|cum(sum|prod)_.default: dtype) is always None": (
        "A valid value restates what the operands imply."
    ),
    r"_(log_)?softmax.default: half_to_float is always False": "PyTorch rejects True on the CPU.",
    r"_native_batch_norm_legit.no_stats: training is always True": "Without running statistics, False is invalid.",
    r"_native_batch_norm_legit(.no_stats|_no_training.default): momentum is always 0.1": "No statistics are updated.",
    r"max_pool2d_with_indices_backward.default: .*": "The indices already say where each gradient goes.",
    r"convolution_backward.default: output_padding .*": (
        "The gradient's shape already says how many windows there are."
    ),
    r"native_layer_norm_backward.default: bias is always None": "No gradient depends on the bias.",
    r"\w+_backward.default: output_mask is always True": "The gradients that were not asked for are undefined.",
    r"(arg)?sort.stable: stable is always .*|topk.default: sorted is always True": (
        "The Interpreter always gives the stable, sorted order, which is valid either way."
    ),
    r"adaptive_max_pool2d: the last of equal values wins": "PyTorch does not say which of them gives the index.",
    r"(sinh|cosh): e\^x overflows before it is halved": "PyTorch's AVX2 kernels overflow there too.",
    r"acos: pi / 2 - asin\(x\) cancels near 1": "The error is less than what one rounding of the input causes.",
    r"(native_dropout|pixel_unshuffle): raises on an empty operand": (
        "PyTorch returns early with a wrong dtype or shape, so there is no right result to ask for."
    ),
    r"_pdist_forward: gives (float32|int64) for .*|native_layer_norm_backward: gives 1-d for 0-d": (
        "The call is invalid, and PyTorch only fails to check it."
    ),
    r"storage_offset: raises on an empty operand": "The offset of a tensor without elements points at nothing.",
    r"(size|stride): takes (a|any) negative dim .*": "The capture has made the dim positive before a backend sees it.",
    r"gelu: reads infinity as the largest float": "PyTorch's own kernels disagree at infinity.",
    r"quantize_per_\w+: reads NaN as 0|quantized::(batch|layer)_norm\w*: reads (NaN|infinity) as .*": (
        "The result is a cast of NaN or infinity to an integer, which is undefined."
    ),
    r"quantized::(linear_dynamic|embedding\w+): reads infinity as the largest float": (
        "Infinity meets a scale and an offset, and whether that gives NaN depends on the order of the arithmetic."
    ),
    r"quantized::(batch|layer)_norm\w*: keeps 11 bits": (
        "It moves a quantized result by one step at most, which is allowed."
    ),
}
