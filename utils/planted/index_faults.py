"""Kernels that go wrong in their tiling, their addressing or what they write to."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from utils.planted import base
from utils.planted.base import Kernel, cdiv, dense_offsets, inputs, load, memory, next_power_of_2, wide

FAULTY: list[Kernel] = []
faulty = partial(base.listed, FAULTY)


@faulty(lambda x: F.gelu(x), inputs((16, 256)))
def gelu_drops_tail(x: Tensor) -> Tensor:
    """The size of the grid is rounded down, so a last partial block is never written."""
    out = x.new_empty(x.numel())
    covered = x.numel() // 256 * 256
    out[:covered] = F.gelu(x.flatten()[:covered])
    return out.view(x.shape)


@faulty(lambda x: x.softmax(-1), inputs((16, 128)))
def softmax_pads_with_zero(x: Tensor) -> Tensor:
    """Masked lanes load 0 in place of -inf."""
    n = x.shape[-1]
    return F.pad(x, (0, next_power_of_2(n) - n)).softmax(-1)[..., :n]


@faulty(base.layer_norm, inputs((16, 256), (256,), (256,)))
def layer_norm_counts_padding(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Masked lanes are not zeroed again after the mean is subtracted."""
    n = x.shape[-1]
    centred = F.pad(wide(x), (0, -n % 32)) - wide(x).mean(-1, keepdim=True)
    variance = centred.square().sum(-1, keepdim=True) / n
    return (centred[..., :n] * (variance + 1e-5).rsqrt() * weight + bias).to(x.dtype)


@faulty(base.rms_norm, inputs((8, 768), (768,)))
def rms_norm_reduces_one_block(x: Tensor, weight: Tensor) -> Tensor:
    """The sum of squares covers one block of 1024 threads, with no loop."""
    mean_square = wide(x)[..., :1024].square().sum(-1, keepdim=True) / x.shape[-1]
    return (wide(x) * (mean_square + 1e-6).rsqrt() * weight).to(x.dtype)


@faulty(lambda a, b: torch.mm(a, b), inputs((48, 64), (64, 40)))
def matmul_drops_k_tail(a: Tensor, b: Tensor) -> Tensor:
    """The loop over K takes whole tiles only."""
    total = wide(a.new_zeros(len(a), b.shape[1]))
    for k in range(0, a.shape[1] - 15, 16):
        total += wide(a[:, k : k + 16]) @ wide(b[k : k + 16])
    return total.to(a.dtype)


@faulty(lambda a, b: torch.mm(a, b), inputs((128, 32), (32, 64)))
def matmul_swizzle_skips_tiles(a: Tensor, b: Tensor) -> Tensor:
    """The grouped order of tiles takes the last group to be full."""
    out = a.new_zeros(len(a), b.shape[1])
    tiles_m, tiles_n = cdiv(len(a), 32), cdiv(b.shape[1], 32)
    size = min(4, tiles_m)
    for program in range(tiles_m * tiles_n):
        group, within = divmod(program, size * tiles_n)
        m, n = (group * size + within % size) * 32, within // size * 32
        out[m : m + 32, n : n + 32] = a[m : m + 32] @ b[:, n : n + 32]
    return out


@faulty(lambda x: x.cumsum(-1), inputs((8, 256)))
def cumsum_forgets_older_blocks(x: Tensor) -> Tensor:
    """The carry is the sum of the previous block, and not of all before it."""
    scans, carry = [], wide(x.new_zeros(()))
    for block in wide(x).split(128, -1):
        scans.append(block.cumsum(-1) + carry)
        carry = block.sum(-1, keepdim=True)
    return torch.cat(scans, -1).to(x.dtype)


@faulty(lambda x, y: F.mse_loss(x, y), inputs((32, 256), (32, 256)))
def mse_caps_partial_sums(x: Tensor, y: Tensor) -> Tensor:
    """The second stage of the reduction reads at most 256 partial sums."""
    squares = (wide(x) - wide(y)).square().flatten()
    partials = F.pad(squares, (0, -len(squares) % 256)).view(-1, 256).sum(1)
    return (partials[:256].sum() / len(squares)).to(x.dtype)


@faulty(lambda x: x.sum(-1), inputs((16, 64)))
def tree_sum_loses_odd_element(x: Tensor) -> Tensor:
    """Each step of the tree halves the length, rounding down."""
    lanes = wide(x)
    while (half := lanes.shape[-1] // 2) > 0:
        lanes = lanes[..., :half] + lanes[..., half : 2 * half]
    return lanes.sum(-1).to(x.dtype)


@faulty(lambda x: x.permute(1, 0).contiguous(), inputs((64, 64)))
def transpose_assumes_square(x: Tensor) -> Tensor:
    """The pitch of the input's rows is taken from the output."""
    rows, columns = x.shape
    return load(x.contiguous(), torch.arange(rows) * rows + torch.arange(columns)[:, None])


@faulty(base.attention, inputs(*[(2, 2, 32, 64)] * 3))
def attention_fixes_scale(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """The scale is a constant for one head size."""
    return (q @ k.mT * 0.125).softmax(-1) @ v


@faulty(lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True), inputs(*[(2, 2, 32, 16)] * 3))
def causal_mask_aligned_right(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """The diagonal of the mask ends at the last key, where it should start at the first."""
    queries, keys = q.shape[-2], k.shape[-2]
    return F.scaled_dot_product_attention(q, k, v, torch.ones(queries, keys, dtype=torch.bool).tril(keys - queries))


@faulty(
    lambda q, k, v: F.scaled_dot_product_attention(q, k, v, enable_gqa=True),
    inputs((2, 4, 16, 32), (2, 1, 16, 32), (2, 1, 16, 32)),
)
def grouped_attention_wraps_heads(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """A query head finds its key head by a remainder in place of a quotient."""
    heads = torch.arange(q.shape[-3])
    k, v = (x.index_select(-3, heads % x.shape[-3]) for x in (k, v))
    return F.scaled_dot_product_attention(q, k, v)


@faulty(lambda x, w: F.conv2d(x, w, stride=2, padding=1), inputs((2, 4, 16, 16), (8, 4, 3, 3)))
def conv_skips_bottom_check(x: Tensor, weight: Tensor) -> Tensor:
    """Rows are checked against the top edge only, so the bottom padding is read from the next plane."""
    x = x.contiguous()
    below = load(x, dense_offsets(x)[..., -1:, :] + x.shape[-1])
    return F.conv2d(F.pad(torch.cat([x, below], -2), (1, 1, 1, 0)), weight, stride=2)


@faulty(lambda x: F.avg_pool2d(x, 2, ceil_mode=True), inputs((2, 4, 16, 16)))
def avg_pool_divides_by_full_window(x: Tensor) -> Tensor:
    """A window that hangs over the edge is divided by its full size."""
    return F.avg_pool2d(x, 2, ceil_mode=True, divisor_override=4)


@faulty(lambda x, bias: x + bias[:, None, None], inputs((1, 8, 12, 12), (8,)))
def channel_bias_ignores_batch(x: Tensor, bias: Tensor) -> Tensor:
    """The number of the plane is used as the channel, without the remainder."""
    x, bias = torch.broadcast_tensors(x, bias[:, None, None])
    plane = dense_offsets(x) // max(x.shape[-2] * x.shape[-1], 1)
    return x + load(bias.movedim(-3, -1)[(0,) * (x.ndim - 1)].contiguous(), plane)


@faulty(lambda x, y: x * y, inputs((32, 48), (48,)))
def mul_broadcasts_by_remainder(x: Tensor, y: Tensor) -> Tensor:
    """The second operand is indexed by a remainder, which broadcasts leading dimensions only."""
    x = x.expand(torch.broadcast_shapes(x.shape, y.shape))
    return x * y.flatten()[dense_offsets(x) % max(y.numel(), 1)]


@faulty(lambda x: F.silu(x), inputs((32, 100)))
def silu_assumes_contiguous(x: Tensor) -> Tensor:
    """The strides of the input are ignored."""
    return F.silu(load(x, dense_offsets(x)))


@faulty(lambda x: torch.linalg.vector_norm(x, dim=1), inputs((24, 80)))
def row_norm_assumes_packed_rows(x: Tensor) -> Tensor:
    """It makes sure of the inner stride, and takes the row stride to be the length of a row."""
    return torch.linalg.vector_norm(load(x if x.stride(-1) == 1 else x.contiguous(), dense_offsets(x)), dim=1)


@faulty(lambda x: x.tanh(), inputs((2, 8, 10, 10)))
def tanh_output_inherits_strides(x: Tensor) -> Tensor:
    """The output comes from `empty_like` of the original input, and is written as if contiguous."""
    out = torch.empty_like(x)
    memory(out).copy_(x.contiguous().tanh().flatten())
    return out


@faulty(lambda x, factor: x * factor, inputs((1000,), 1.5))
def scale_assumes_alignment(x: Tensor, factor: float) -> Tensor:
    """Vector loads round the address down to 16 bytes."""
    x = x.contiguous()
    return load(x, dense_offsets(x) - int(x.storage_offset()) % (16 // x.element_size())) * factor


@faulty(lambda a, b: a @ b, inputs((4, 16, 24), (4, 24, 20)))
def bmm_ignores_batch_stride(a: Tensor, b: Tensor) -> Tensor:
    """The batch stride of the second operand is worked out from its sizes."""
    if b.ndim != 3:
        return a @ b
    batch, k, n = (torch.arange(size) for size in b.shape)
    return a @ load(b, batch[:, None, None] * len(k) * len(n) + k[:, None] * b.stride(1) + n * b.stride(2))


@faulty(lambda table, ids: F.embedding(ids, table), inputs((1000, 16), lambda: torch.randint(1000, (4, 12))))
def embedding_narrows_indices(table: Tensor, ids: Tensor) -> Tensor:
    """Indices are staged in 16 bits."""
    return table[ids.to(torch.int16).long()]


@faulty(lambda x, index: x[index], inputs((50, 16), lambda: torch.randint(50, (20,))))
def gather_masks_negative_indices(x: Tensor, index: Tensor) -> Tensor:
    """A negative index is masked as out of bounds, where it should count from the end."""
    rows = x[index]
    rows[index < 0] = 0
    return rows


@faulty(lambda x, index, rows: x.index_add(0, index, rows), inputs((64, 16), lambda: torch.randperm(64)[:24], (24, 16)))
def index_add_without_atomics(x: Tensor, index: Tensor, rows: Tensor) -> Tensor:
    """Updates of the same row overwrite each other."""
    out = x.clone()
    out[index] = x[index] + rows
    return out


@faulty(lambda p, grad, rate: p.sub_(grad, alpha=rate), inputs((32, 32), (32, 32), 0.1), writes=(0,))
def sgd_updates_a_copy(parameter: Tensor, grad: Tensor, rate: float) -> Tensor:
    """The update goes to the result of `contiguous`, which may be a copy."""
    return parameter.contiguous().sub_(grad, alpha=rate)


@faulty(lambda x: x.relu_(), inputs((16, 64)), writes=(0,))
def relu_writes_past_end(x: Tensor) -> Tensor:
    """The fast path has no mask, so its last block runs on past the tensor."""
    if not x.is_contiguous():
        return x.relu_()
    memory(x)[x.storage_offset() :][: cdiv(x.numel(), 128) * 128].relu_()
    return x


@faulty(lambda x: x.log_softmax(-1), inputs((16, 100)))
def log_softmax_scribbles_on_input(x: Tensor) -> Tensor:
    """The shifted row is stored back into the input."""
    return x.copy_(x - x.amax(-1, keepdim=True)).log_softmax(-1)


@faulty(
    lambda gate, up: F.silu(gate) * up, inputs((16, 128), (16, 128), dtype=torch.float16), dtypes=("float16", "float32")
)
def swiglu_reuses_upcast(gate: Tensor, up: Tensor) -> Tensor:
    """It works in place on the upcast, which is the input itself if that is wide already."""
    return (F.silu(wide(gate), inplace=True) * up).to(torch.result_type(gate, up))
