"""Op names: every spelling that users type, and which names mean the same op. Needs no torch."""

import re
from functools import cache

from lowering_tests.errors import UsageError

#: Of the ops that come with torch itself.
TORCH_NAMESPACES = ("aten", "prims", "quantized", "quantized_decomposed")
_NAMESPACES = ("aten", "prim", "prims", "quantized", "torchvision", "torchao")
_CAPITALISED = (
    "aten::Int aten::Float aten::Bool aten::ScalarImplicit aten::IntImplicit aten::FloatImplicit prim::NumToTensor "
    "prim::FusedConcat prim::ConstantChunk prim::If prim::Loop"
)
_BY_LOWER_CASE = {name.lower(): name for name in _CAPITALISED.split()}
_BARE_PRIM = {name.removeprefix("prim::") for name in _BY_LOWER_CASE if name.startswith("prim::")}

# Names for one and the same op. The first of each row is the one that records and reports use.
_SYNONYMS = (
    "cat prim::FusedConcat concat concatenate",
    "chunk prim::ConstantChunk",
    "item Int Float Bool ScalarImplicit IntImplicit FloatImplicit _local_scalar_dense",
    "size sym_size",
    "numel sym_numel",
    "stride sym_stride",
    "storage_offset sym_storage_offset",
    "is_contiguous sym_is_contiguous",
    "__and__ __iand__",
    "__or__ __ior__",
    "__xor__ __ixor__",
    "__lshift__ __ilshift__",
    "__rshift__ __irshift__",
    "index_put _index_put_impl",
    "abs absolute",
    "clamp clip",
    "div divide true_divide",
    "mul multiply",
    "sub subtract",
    "neg negative",
)

# One call that the captures record under different names. Unlike synonyms these are not transitive:
# trace's `_convolution` may stand for `conv2d`, but `conv1d` may not.
_CONVOLUTIONS = "conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d convolution"
_CAPTURED_AS = {"_convolution": _CONVOLUTIONS, "_convolution_mode": "conv1d conv2d conv3d"}
# Ops of their own, each of which a capture may also record for a call of the other.
_REWRITTEN_FROM = {"sub": "rsub", "split_with_sizes": "split", "scalar_tensor": "prim::NumToTensor"}

# Ops with no kernel to prove: a compiler that folds them away has done its job.
_FACTORIES = (
    "arange empty empty_like empty_permuted empty_strided eye full full_like linspace new_empty new_full new_ones "
    "new_zeros ones ones_like scalar_tensor tensor zeros zeros_like prim::NumToTensor"
)
_SHAPE_QUERIES = "size numel stride storage_offset is_contiguous dim len item _shape_as_tensor"
_VIEWS = (
    "_unsafe_view as_strided chunk diagonal expand expand_as flatten movedim narrow permute reshape reshape_as select "
    "slice split split_with_sizes squeeze t transpose unbind unflatten unfold unsqueeze view view_as"
)
_NO_OPS = "alias clone contiguous detach dropout feature_dropout lift_fresh lift_fresh_copy to type_as"
# Ops that only some of the supported versions of torch have. Any other unknown name is taken for a typing mistake.
_NOT_IN_EVERY_TORCH = """
    _flash_attention_forward_no_dropout_inplace _foreach_clone _foreach_mm _foreach_powsum _philox_key_fold_in
    _philox_key_split _philox_normal _philox_uniform _scaled_grouped_mm_v2 _scaled_mm_v2 _upsample_lanczos2d_aa
    _upsample_lanczos2d_aa_backward cholesky linalg__powsum linalg_matrix_sqrth linalg_polar qr
"""


def _qualified(names: str) -> list[str]:
    return [name if "::" in name else f"aten::{name}" for name in names.split()]


CANONICAL_NAMES = {name: row[0] for row in map(_qualified, _SYNONYMS) for name in row}
_EQUIVALENT = {(_qualified(one)[0], other) for one, others in _CAPTURED_AS.items() for other in _qualified(others)}
_REWRITES = {(_qualified(captured)[0], _qualified(written)[0]) for captured, written in _REWRITTEN_FROM.items()}
FACTORY_OPS = frozenset(_qualified(_FACTORIES))
SHAPE_OPS = frozenset(_qualified(_SHAPE_QUERIES))
VIEW_OPS = frozenset(_qualified(_VIEWS))
NO_OPS = frozenset(_qualified(_NO_OPS))
NOT_IN_EVERY_TORCH = frozenset(_qualified(_NOT_IN_EVERY_TORCH))


def split_overload(spelling: object) -> tuple[str, str | None]:
    """`torch.ops.aten.add.Tensor`, `aten::add`, `Add`, ... as ("aten::add", overload or None)."""
    text = re.sub(r"^(torch\.)?ops\.", "", str(spelling).strip(), flags=re.IGNORECASE)
    if not re.fullmatch(r"\w+(::\w+)?(\.\w+){0,2}", text):
        raise UsageError(f"{str(spelling)!r} is not an op name; write it like aten::add, add or aten.add.Tensor")
    parts = re.split(r"::|\.", text)
    if "::" not in text and len(parts) < 3 and (len(parts) == 1 or parts[0].lower() not in (*_NAMESPACES, "torch")):
        parts.insert(0, "prim" if parts[0].lower() in _BARE_PRIM else "aten")
    namespace = "aten" if parts[0].lower() == "torch" else parts[0]
    name = f"{namespace}::{parts[1]}".lower()
    return _BY_LOWER_CASE.get(name, name), parts[2] if len(parts) > 2 else None


@cache
def canonical(spelling: object) -> str:
    """The one name under which records and reports know an op: `tanh_` and `aten.tanh.default` give `aten::tanh`."""
    name, _ = split_overload(spelling)
    if not name.endswith("__"):
        name = name.removesuffix("_")
    return CANONICAL_NAMES.get(name, name)


@cache
def same_op(one: object, other: object) -> bool:
    """Whether two spellings can name the same call."""
    pair = canonical(one), canonical(other)
    return pair[0] == pair[1] or pair in _EQUIVALENT or pair[::-1] in _EQUIVALENT


def stands_for(captured: object, written: object) -> bool:
    """Whether a captured op can be what a test that names `written` means."""
    return same_op(captured, written) or (canonical(captured), canonical(written)) in _REWRITES


@cache
def is_foldable(spelling: object) -> bool:
    """Whether the placement `folded` counts as lowered for this op."""
    name = canonical(spelling)
    return any(name in group for group in (FACTORY_OPS, SHAPE_OPS, VIEW_OPS, NO_OPS))
