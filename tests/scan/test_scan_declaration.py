"""Spaces, and the tests that a small one turns into."""

import unittest
from random import Random

import pytest
import scan_support as planted
import support
import torch

from lowering_tests import scan, session, utils
from lowering_tests.scan import sampler
from lowering_tests.scan.spaces import Chooser


class Sum(torch.nn.Module):
    def __init__(self, dim=(0,), keepdim=False):
        super().__init__()
        self.dim, self.keepdim = dim, keepdim

    def forward(self, x):
        return torch.sum(x, self.dim, self.keepdim)


def outcomes(backend="interpreter", **spaces):
    """Each generated test's name and how it ends."""
    declared = scan.Scan(Sum, {"aten::sum"}, x=scan.tensor((2, 3)), **spaces)
    test_class = type("TestSum", (utils.LoweringTestCase,), {"scan_dims": declared})
    found = {}
    with session.using(backend, captures=("trace",)):
        for name in unittest.defaultTestLoader.getTestCaseNames(test_class):
            result = test_class(name).run(unittest.TestResult())
            assert not result.errors
            found[name] = "fail" if result.failures else "skip" if result.skipped else "pass"
    return found


def test_a_small_space_gives_one_test_per_combination():
    assert outcomes(planted.HasTwoBugs(), dim=([1, -1],), keepdim=[False, True]) == {
        "test_scan_dims_dim_1_keepdim_false": "pass",
        "test_scan_dims_dim_1_keepdim_true": "fail",
        "test_scan_dims_dim_minus1_keepdim_false": "fail",
        "test_scan_dims_dim_minus1_keepdim_true": "fail",
    }


def test_invalid_combinations_are_left_out_or_skipped():
    found = outcomes(dim=(range(3),), valid=lambda dim: dim != (1,))
    assert found == {"test_scan_dims_dim_0": "pass", "test_scan_dims_dim_2": "skip"}


@pytest.mark.parametrize("spaces", [{"dim": ([5, 6],)}, {"keepdim": [False, True], "valid": lambda: False}])
def test_a_small_space_with_no_valid_program_fails(spaces):
    assert set(outcomes(**spaces).values()) == {"fail"}


def test_a_large_space_gives_no_tests():
    assert outcomes(dim=(range(100),)) == {}


def test_grid_sample_has_its_18_combinations():
    from lowering_tests.nodes.grid_sampler_test import TestGridSampler

    assert sum(name.startswith("test_scan_modes_") for name in vars(TestGridSampler)) == 18


@pytest.mark.parametrize(
    ("spaces", "message"),
    [
        ({"x": scan.tensor((2,)), "keepdims": [True]}, "keepdims is no parameter of Sum.*Did you mean keepdim"),
        ({"keepdim": [True]}, "needs a space for x"),
    ],
)
def test_a_misspelt_or_missing_name_is_refused(spaces, message):
    with pytest.raises(TypeError, match=message):
        scan.Scan(Sum, {"aten::sum"}, **spaces)


def test_a_shape_written_as_a_list_is_refused():
    with pytest.raises(TypeError, match="a list is a set of choices"):
        scan.Scan(Sum, None, x=scan.tensor([2, 3]))


def test_sampling_reaches_every_option_of_dependent_spaces():
    declared = scan.Scan(Sum, None, rank=[1, 2], x=lambda rank: scan.tensor((range(1, 3),) * rank))
    random = Random(0)
    shapes = {sampler.sample(declared.draw, random)[0]["x"].shape for _ in range(100)}
    assert shapes == {(1,), (2,), (1, 1), (1, 2), (2, 1), (2, 2)}


@pytest.mark.parametrize(
    ("layout", "strides"),
    [("contiguous", (12, 4, 1)), ("channels_last", (12, 1, 3)), ("transposed", (1, 2, 6)), ("sliced", (24, 8, 2))],
)
def test_layouts(layout, strides):
    built = scan.tensor((2, 3, 4), layout=layout).build()
    assert (built.shape, built.stride()) == ((2, 3, 4), strides)


def test_distinct_indices_never_repeat():
    built = scan.tensor((5, 40), torch.int64, scan.distinct(5, 0)).build()
    assert torch.equal(built.sort(0).values, torch.arange(5).unsqueeze(1).expand(5, 40))


@pytest.mark.parametrize(
    ("varying", "shapes"),
    [((0,), [(4, 3), (2, 3), (7, 3)]), (utils.Shapes(min=(1, 1), max=(5, 6)), [(2, 3), (1, 1), (5, 6)])],
)
def test_dynamic_gives_opt_min_and_max(varying, shapes):
    declared = scan.Scan(Sum, None, x=scan.tensor((2, 3)), dynamic={"x": varying})
    case = declared.build(declared.draw(Chooser()), seed=0)
    assert [subject.tensors[0].shape for subject in case.subjects] == shapes


def test_importing_a_node_file_does_not_load_hypothesis(tmp_path):
    code = "import sys, lowering_tests.nodes.grid_sampler_test; sys.exit('hypothesis' in sys.modules)"
    assert support.python("-c", code, cwd=tmp_path).returncode == 0
