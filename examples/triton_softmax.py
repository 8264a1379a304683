"""A Triton kernel in KernelBench's layout. Without a GPU, it runs under TRITON_INTERPRET=1."""

import torch
import triton
import triton.language as tl


@triton.jit
def softmax_row(x, out, columns, BLOCK: tl.constexpr):
    places = tl.program_id(0) * columns + tl.arange(0, BLOCK)
    inside = tl.arange(0, BLOCK) < columns
    row = tl.load(x + places, mask=inside, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(out + places, powers / tl.sum(powers, 0), mask=inside)


def softmax(x):
    assert x.shape[1] <= 4096, "a row has to fit in one block"
    out = torch.empty_like(x)
    softmax_row[(len(x),)](x, out, x.shape[1], triton.next_power_of_2(x.shape[1]))
    return out


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.softmax(x, -1)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return softmax(x)


def get_inputs():
    return [torch.randn(4, 128)]
