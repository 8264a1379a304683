"""Matrix products, with the neighbours that compilers fold into them."""

import torch
import torch.nn.functional as F
from torch import Tensor

from lowering_tests.fuzz.tape import Tape


def _linear(t: Tape, x: Tensor) -> Tensor:
    size = x.shape[-1]
    return F.linear(x, t.weight(size, size), t.weight(size))


def matmul_add(t: Tape) -> Tensor:
    x = t.x(*t.sizes(t.pick(2, 3)))
    columns = t.size()
    return x @ t.weight(x.shape[-1], columns) + t.weight(columns)


def scaled_matmul(t: Tape) -> Tensor:
    rows, inner, columns = t.sizes(3)
    a, b = t.x(rows, inner), t.x(inner, columns)
    return t.either(lambda: (a * 0.5) @ b / 3.0, lambda: a @ (b / 3.0), lambda: a @ t.weight(inner, 2) * t.weight(2))


def transposed_matmul(t: Tape) -> Tensor:
    batch, rows, inner, columns = t.sizes(4)
    return t.either(
        lambda: t.x(batch, inner, rows).transpose(1, 2) @ t.x(batch, inner, columns),
        lambda: t.x(batch, rows, inner) @ t.x(columns, batch, inner).permute(1, 2, 0),
        lambda: (t.x(inner, rows).t() @ t.x(columns, inner).t()).t(),
    )


def addmm_add(t: Tape) -> Tensor:
    rows, inner, columns = t.sizes(3)
    product = torch.addmm(t.weight(columns), t.x(rows, inner), t.weight(inner, columns))
    return t.either(lambda: product + t.x(rows, columns), product.relu)


def two_products(t: Tape) -> Tensor:
    rows, inner, columns = t.sizes(3)
    return torch.mm(t.x(rows, inner), t.x(inner, columns)) + torch.mm(t.x(rows, inner), t.x(inner, columns))


def linear_activation(t: Tape) -> Tensor:
    return t.pick(F.leaky_relu, F.gelu, F.relu, F.hardtanh, torch.tanh)(_linear(t, t.x(*t.sizes(2))))


def linear_batch_norm(t: Tape) -> Tensor:
    y = _linear(t, t.x(*t.sizes(t.pick(2, 3))))
    size = y.shape[1]
    return F.batch_norm(y, t.weight(size), t.weight(size, positive=True), t.weight(size), t.weight(size))


def gated_linears(t: Tape) -> Tensor:
    x = t.x(*t.sizes(2))
    return F.silu(_linear(t, x)) * _linear(t, x)


def low_rank_update(t: Tape) -> Tensor:
    x = t.x(*t.sizes(3))
    size = x.shape[-1]
    return _linear(t, x) + F.linear(F.linear(x, t.weight(2, size)), t.weight(size, 2)) * 0.5


def flattened_linear(t: Tape) -> Tensor:
    x = t.x(*t.sizes(3))
    return _linear(t, x.reshape(-1, x.shape[-1])).reshape(x.shape)


def matmul_of_one_batch(t: Tape) -> Tensor:
    rows, inner, columns = t.sizes(3)
    return torch.bmm(t.x(rows, inner).unsqueeze(0), t.x(1, inner, columns)).squeeze(0)


def lstm_cell(t: Tape) -> tuple[Tensor, Tensor]:
    batch, size = t.sizes(2)
    gates = F.linear(torch.cat([t.x(batch, size), t.x(batch, size)], 1), t.weight(4 * size, 2 * size))
    entry, forget, new, shown = gates.chunk(4, 1)
    cell = forget.sigmoid() * t.x(batch, size) + entry.sigmoid() * new.tanh()
    return shown.sigmoid() * cell.tanh(), cell


def dequantized_matmul(t: Tape) -> Tensor:
    rows, inner, columns = t.sizes(3)
    with t.paused():
        stored = t.constant(t.rng.integers(0, 256, (columns, inner)).to(torch.uint8))
    return F.linear(t.x(rows, inner), (stored.to(torch.float32) - 128.0) * t.weight(columns, 1))
