import pytest
import torch
import torch.nn.functional as F

from lowering_tests.kernel.dimensions import Dimensions
from lowering_tests.kernel.example import Example
from lowering_tests.kernel.trials import Aspect, Change, Inputs


def rotary(x, cos):
    left, right = x.chunk(2, -1)
    return torch.cat([left * cos, right * cos], -1)


def tied(reference, *inputs):
    example = Example(reference, inputs)
    return [sorted(map(tuple, each.factors), key=str) for each in Dimensions(example, ()).free]


ones = torch.ones
CASES = {
    "square product": ((torch.mm, ones(8, 8), ones(8, 8)), [[(0, 1), (1, 0)], [(0, 0)], [(1, 1)]]),
    "a weight holds one": ((torch.nn.Linear(8, 8), ones(8, 8)), [[(0, 0)]]),
    "a size as an argument": ((F.layer_norm, ones(4, 8), (8,)), [[(0, 1), (1, None)], [(0, 0)]]),
    "one that only the kernel reads": ((lambda x, n: x.sum(), ones(64), 64), [[(0, 0), (1, None)]]),
    "half as wide": ((rotary, ones(5, 16), ones(5, 8)), [[(0, 1), (1, 1)], [(0, 0), (1, 0)]]),
    "a batch of one": (
        (torch.bmm, ones(1, 2, 3), ones(1, 3, 5)),
        [[(0, 2), (1, 1)], [(0, 1)], [(0, 0), (1, 0)], [(1, 2)]],
    ),
    "one size divides another": (
        (lambda q, k: q.view(len(k), -1) * k[:, None], ones(4), ones(1)),
        [[(0, 0)], [(1, 0)]],
    ),
    "large, on meta tensors": ((torch.mm, ones(1024, 1024), ones(1024, 6)), [[(0, 1), (1, 0)], [(0, 0)], [(1, 1)]]),
}


@pytest.mark.parametrize("name", CASES)
def test_the_reference_says_which_dimensions_are_tied(name):
    arguments, expected = CASES[name]
    assert tied(*arguments) == expected


@pytest.mark.parametrize("rows", [1, 3, 70_000])
def test_indices_stay_in_range_and_reach_its_end(rows):
    example = Example(F.embedding, [torch.tensor([3, 40, 7]), torch.randn(1000, 4)])
    dimensions = Dimensions(example, ())
    [table] = [at for at, each in enumerate(dimensions.free) if each.size == 1000]
    indices, weight = Inputs(example, dimensions, 0).leaves({Change(Aspect.SIZE, table): rows})
    assert len(weight) == rows and indices.min() >= 0 and indices.max() == rows - 1
