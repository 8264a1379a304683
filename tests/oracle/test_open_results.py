"""Where PyTorch allows several results, any of them passes, and no other does."""

import numpy as np
import pytest
import scipy.linalg
import torch
from support import ROOT, Overriding, write_file
from torch import linalg
from torch.nn import functional as F

from lowering_tests import session, utils
from lowering_tests.capture import Subject, capture
from lowering_tests.engine.plan import Plan
from lowering_tests.engine.request import Request
from lowering_tests.errors import CheckFailed
from lowering_tests.oracle.expectation import Expectation

aten = torch.ops.aten


def randn(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(sum(shape)))


def verdict(kernels, function, *inputs, capture="trace"):
    """The kernels are written in PyTorch, so where they ran is left aside."""
    plan = Plan([Subject.of(function, inputs)], Request(proves_placement=False), [capture])
    with session.using(Overriding(**kernels)) as run:
        [case] = run.engine.cases(plan)
        record = run.record(run.engine.check(case))
    print(record.message)
    return record.verdict


def first_wins(x, dim, index, source):
    return x.scatter(dim, index.flip(dim), source.flip(dim))


def adds_up(x, dim, index, source):
    return x.scatter_reduce(dim, index, source, "sum", include_self=False)


def misses_one(x, dim, index, source):
    return first_wins(x, dim, index[:-1], source[:-1])


def in_place(kernel):
    return lambda x, *rest: x.copy_(kernel(x, *rest))


SCATTERS = {
    "alone": lambda x, i, s: x.scatter(0, i, s),
    "in place": lambda x, i, s: x.scatter_(0, i, s),
    "through a view": lambda x, i, s: (x[1:].scatter_(0, i, s), x + 1)[1],
    "computed further": lambda x, i, s: (x.scatter(0, i, s.exp()) * 2).view(2, 3).t().sin(),
}


@pytest.mark.parametrize("form", SCATTERS)
@pytest.mark.parametrize(("kernel", "right"), [(first_wins, "pass"), (adds_up, "mismatch"), (misses_one, "mismatch")])
def test_any_one_write_of_a_scatter_may_win(form, kernel, right):
    inputs = randn(6), torch.tensor([1, 3, 1, 1, 3, 1, 0]), randn(7)
    assert verdict({"scatter": kernel, "scatter_": in_place(kernel)}, SCATTERS[form], *inputs) == right


def test_a_sum_over_repeated_writes_is_judged_where_they_have_no_say():
    def rows(x, i, s):
        return x.scatter(1, i, s).sum(1)

    inputs = randn(2, 5), torch.tensor([[0, 0, 0, 1, 1], [0, 1, 2, 3, 4]]), randn(2, 5) + 1
    assert verdict({"scatter": first_wins}, rows, *inputs) == "pass"
    assert verdict({"scatter": lambda *call: first_wins(*call) * 1.01}, rows, *inputs) == "mismatch"


def test_repeated_writes_into_empty_memory():
    kernels = {"scatter": first_wins, "empty_like": lambda x, **keywords: torch.full_like(x, 7)}
    inputs = randn(4), torch.tensor([1, 1, 2]), randn(3)
    assert verdict(kernels, lambda x, i, s: torch.empty_like(x).scatter(0, i, s), *inputs) == "pass"


REPEATED = torch.tensor([2, 0, 2, 2])
WRITES = {
    "index_put": (
        lambda x, i, v: x.index_put([i], v),
        lambda x, i, v, accumulate=False: x.index_put([i[0].flip(0)], v.flip(0)),
        (randn(3, 2), REPEATED, randn(4, 2)),
    ),
    "index_copy": (
        lambda x, i, v: x.index_copy(1, i, v),
        lambda x, dim, i, v: x.index_copy(dim, i.flip(0), v.flip(dim)),
        (randn(2, 3), REPEATED, randn(2, 4)),
    ),
    "put": (torch.put, lambda x, i, v: x.put(i.flip(0), v.flip(0)), (randn(2, 2), REPEATED, randn(4))),
    "max_unpool2d": (
        lambda x, i: aten.max_unpool2d(x, i, [4, 4]),
        lambda x, i, size: aten.max_unpool2d(x.flip(2, 3), i.flip(2, 3), size),
        (randn(1, 2, 2, 2), REPEATED.view(2, 2).repeat(1, 2, 1, 1)),
    ),
}


@pytest.mark.parametrize("op", WRITES)
def test_other_ops_that_write_twice(op):
    function, kernel, inputs = WRITES[op]
    assert verdict({op: kernel}, function, *inputs) == "pass"
    assert verdict({op: lambda *call: kernel(*call) * 1.01}, function, *inputs) == "mismatch"


def saturating(rounding):
    def cast(x, dtype, *rest):
        if dtype.is_floating_point:
            return x.to(dtype)
        return rounding(x.double().nan_to_num().clamp(torch.iinfo(dtype).min, torch.iinfo(dtype).max)).to(dtype)

    return {"to": cast}


@pytest.mark.parametrize("dtype", [torch.int32, torch.int8, torch.uint8])
@pytest.mark.parametrize("further", [lambda x: x, lambda x: x.float() * 2, lambda x: x > 2])
def test_only_the_floats_that_do_not_fit_are_free(dtype, further):
    def function(x):
        return further(x.to(dtype))

    x = torch.tensor([1e12, -1e12, torch.nan, torch.inf, 300.0, 2.7, 0.2])
    assert verdict(saturating(torch.trunc), function, x) == "pass"
    assert verdict(saturating(torch.round), function, x) == "mismatch"


def test_a_result_that_is_all_undefined_proves_nothing():
    assert verdict(saturating(torch.trunc), lambda x: x.to(torch.int32), torch.tensor([1e12, 1e13])) == "skipped"


@pytest.mark.parametrize(
    ("function", "inputs", "undefined"),
    [
        (torch.bitwise_right_shift, [[64, 64, 64], [70, -1, 2]], [True, True, False]),
        (torch.polar, [[-1.0, 1.0, 2.0], [1.0, torch.inf, 0.5]], [True, True, False]),
        (lambda x: x.mvlgamma(3), [[0.7, 2.5, 3.0]], [True, False, False]),
    ],
)
def test_other_elements_that_are_undefined(function, inputs, undefined):
    inputs, undefined = list(map(torch.tensor, inputs)), torch.tensor(undefined)
    expectation = Expectation(capture(Subject.of(function, inputs), "trace"), inputs)
    assert not expectation.judge([function(*inputs).masked_fill(undefined, 9), *inputs]).symptoms
    assert expectation.judge([function(*inputs).masked_fill(~undefined, 9), *inputs]).symptoms


def by_scipy(function):
    """Other LAPACK routines than eager's, in the matrix's own type."""

    def batched(a, *rest, **keywords):
        each = [function(matrix, *rest, **keywords) for matrix in a.reshape(-1, *a.shape[-2:]).numpy()]
        parts = [torch.from_numpy(np.stack(part)) for part in zip(*each, strict=True)]
        return [part.reshape(a.shape[:-2] + part.shape[1:]) for part in parts]

    return batched


def turns(count, like):
    return (np.exp(1j * np.arange(1, count + 1)) if np.iscomplexobj(like) else -((-1) ** np.arange(count))).astype(
        like.dtype
    )


@by_scipy
def svd(a, full_matrices=True):
    u, s, vh = scipy.linalg.svd(a[::-1, ::-1], full_matrices, lapack_driver="gesvd")
    return u[::-1] * turns(u.shape[1], a), s, vh[:, ::-1] * turns(len(vh), a).conj()[:, None]


@by_scipy
def qr(a, mode="reduced"):
    q, r = scipy.linalg.qr(a[::-1], mode="full" if mode == "complete" else "economic")
    return q[::-1] * turns(len(r), a), r * turns(len(r), a).conj()[:, None]


@by_scipy
def eigh(a, side="L"):
    values, vectors = scipy.linalg.eigh(a[::-1, ::-1], lower=side != "L", driver="ev")
    return values, vectors[::-1] * turns(len(a), a)


def eig(a):
    values, vectors = linalg.eig(a.flip(-2, -1))
    return values.flip(-1), vectors.flip(-2, -1) * 1j


def lu(a):
    scales = torch.linspace(8, 1, a.shape[-2]).to(a.dtype).unsqueeze(-1)
    p, lower, upper = linalg.lu(a * scales)
    scales, rank = p.mT @ scales, min(a.shape[-2:])
    return p, lower / scales * scales[..., :rank, :].mT, upper / scales[..., :rank, :]


def old_svd(a):
    u, s, vh = svd(a, False)
    return u, s, vh.mH.resolve_conj()


RIGHT = {"linalg_svd": svd, "svd": old_svd, "linalg_qr": qr, "linalg_eigh": eigh, "linalg_eig": eig, "linalg_lu": lu}
ROTATION = linalg.qr(randn(5, 5)).Q
MATRICES = {
    "tall": randn(6, 4),
    "wide": randn(3, 5, dtype=torch.float64),
    "batch": randn(2, 3, 4, 4),
    "complex": randn(5, 5, dtype=torch.complex64),
    "repeated": ROTATION * torch.tensor([1.0, 1, 1, 3, 3]) @ ROTATION.T,
    "deficient": randn(5, 2) @ randn(2, 5).flip(1),
    "large": randn(96, 96),
}
FACTORISATIONS = {
    "svd": ("linalg_svd", linalg.svd),
    "thin svd": ("linalg_svd", lambda a: linalg.svd(a, full_matrices=False)),
    "old svd": ("svd", torch.svd),
    "qr": ("linalg_qr", linalg.qr),
    "complete qr": ("linalg_qr", lambda a: linalg.qr(a, "complete")),
    "eigh": ("linalg_eigh", lambda a: linalg.eigh(a, "U")),
    "eig": ("linalg_eig", linalg.eig),
    "lu": ("linalg_lu", linalg.lu),
}
CALLS = [
    (name, kind)
    for name in FACTORISATIONS
    for kind, a in MATRICES.items()
    if "eig" not in name or a.shape[-1] == a.shape[-2]
]


def spoilt(op, part, change):
    def kernel(*args, **kwargs):
        return [change(each) if at == part else each for at, each in enumerate(RIGHT[op](*args, **kwargs))]

    return {op: kernel}


@pytest.mark.parametrize(("name", "kind"), CALLS)
def test_a_factorisation_is_judged_by_what_is_promised(name, kind):
    op, function = FACTORISATIONS[name]
    assert verdict(RIGHT, lambda a: tuple(function(a)), MATRICES[kind]) == "pass"
    for part in range(len(function(MATRICES[kind])) if kind == "batch" else 0):
        for change in (lambda x: x * 1.001, lambda x: x.roll(1, -1)):
            assert verdict(spoilt(op, part, change), lambda a: tuple(function(a)), MATRICES[kind]) == "mismatch"


@pytest.mark.parametrize(
    ("name", "part"), [("svd", 0), ("svd", 2), ("qr", 0), ("qr", 1), ("eigh", 1), ("eig", 0), ("eig", 1)]
)
def test_one_factor_alone_is_judged(name, part):
    op, function = FACTORISATIONS[name]
    a = MATRICES["batch"]
    assert verdict(RIGHT, lambda a: function(a)[part], a) == "pass"
    assert verdict(spoilt(op, part, lambda x: x.roll(1, -2)), lambda a: function(a)[part], a) == "mismatch"


def test_qr_may_give_no_q():
    def negated(a, mode):
        return [-each for each in linalg.qr(a, mode)]

    assert verdict({"linalg_qr": negated}, lambda a: tuple(linalg.qr(a, "r")), randn(5, 3)) == "pass"


def test_a_factor_that_is_ruled_out_does_not_count_against_the_others():
    a = randn(4, 4)
    expectation = Expectation(capture(Subject.of(lambda a: tuple(linalg.svd(a)), [a]), "trace"), [a])
    u, *rest = expectation.expected
    assert not expectation.judge([-u, *rest]).symptoms
    assert expectation.judge([u.flip(1), *rest]).symptoms


def test_signs_must_agree_between_the_factors():
    assert verdict(spoilt("linalg_svd", 0, torch.neg), lambda a: tuple(linalg.svd(a)), randn(4, 4)) == "mismatch"


def multiplied_back(a):
    u, s, vh = linalg.svd(a, full_matrices=False)
    return u * s.unsqueeze(-2) @ vh


def principal_components(a):
    return a @ linalg.svd(a)[2][:2].T


@pytest.mark.parametrize(
    ("function", "kind"),
    [
        *((multiplied_back, kind) for kind in MATRICES),
        (principal_components, "tall"),
        (lambda a: linalg.svd(a * 2 + 1)[0], "tall"),
        (lambda a: linalg.svd(a)[0].abs(), "complex"),
        (lambda a: linalg.svd(a)[0] * 2, "batch"),
    ],
)
def test_what_is_computed_from_factors_is_judged(function, kind):
    assert verdict(RIGHT, function, MATRICES[kind]) == "pass"
    part = 2 if function is principal_components else 0
    assert verdict(spoilt("linalg_svd", part, lambda x: x * 1.01), function, MATRICES[kind]) == "mismatch"


def test_a_vector_has_one_sign():
    assert verdict(spoilt("linalg_svd", 0, torch.abs), lambda a: linalg.svd(a)[0][:, :2], randn(6, 4)) == "mismatch"


def test_a_value_that_hangs_on_many_signs_raises_no_alarm_and_hides_no_other():
    def both(a):
        u, s, _ = linalg.svd(a)
        return u.sum(1), s

    assert verdict(RIGHT, lambda a: both(a)[0], randn(6, 4)) == "skipped"
    assert verdict(RIGHT, both, randn(6, 4)) == "pass"
    assert verdict(spoilt("linalg_svd", 1, lambda s: s * 1.01), both, randn(6, 4)) == "mismatch"


def test_the_factors_of_a_computed_matrix_inherit_its_error():
    kernels = RIGHT | {"matmul": lambda a, b: (a.double() @ b.double()).float()}
    assert verdict(kernels, lambda a: tuple(linalg.eigh(a @ a.T - 3e6)), randn(4, 300) + 100) == "pass"


def test_packed_lu_may_have_other_pivots():
    def no_pivots(a, **keywords):
        below = a[1, 0] / a[0, 0]
        return torch.stack([*a[0], below, a[1, 1] - below * a[0, 1]]).view(2, 2), torch.tensor([1, 2]).int()

    def function(a):
        return tuple(linalg.lu_factor(a))

    a = torch.tensor([[1.0, 2.0], [3.0, 4.0]])
    assert verdict({"linalg_lu_factor": no_pivots}, function, a) == "pass"
    for pivots in ([2, 2], [0, 7]):
        wrong = {"linalg_lu_factor": lambda a, pivots=pivots: (no_pivots(a)[0], torch.tensor(pivots).int())}
        assert verdict(wrong, function, a) == "mismatch"


TIES = torch.tensor([[1.0, 1, 0, 1], [0, 1, 1, 0], [2, 2, 1, 1], [2, 2, 1, 1]])


def preferring(op, step):
    def kernel(x, *rest):
        return op(x, *rest)[0], op(x + step * torch.arange(x.numel()).view(x.shape) / 1000, *rest)[1]

    return kernel


@pytest.mark.parametrize(
    ("op", "step", "function"),
    [
        ("max_pool2d_with_indices", 1, lambda x: F.max_pool2d(x, 2, return_indices=True)),
        ("max_pool2d_with_indices", 1, lambda x: F.max_pool2d(x.relu(), 2, 1, 1, 2, return_indices=True)),
        ("adaptive_max_pool2d", 1, lambda x: F.adaptive_max_pool2d(x, 3, return_indices=True)),
        ("cummax", -1, lambda x: tuple(x.cummax(2))),
    ],
)
def test_an_index_may_be_that_of_any_equal_element_in_its_window(op, step, function):
    real = getattr(aten, op)

    def anywhere(x, *rest):
        values, indices = real(x, *rest)
        rows = x.unsqueeze(-2) if op == "cummax" else x.flatten()
        return values, (rows == values.unsqueeze(-1)).cumsum(-1).argmax(-1).view(indices.shape)

    assert verdict({op: preferring(real, step)}, function, TIES[None]) == "pass"
    assert verdict({op: anywhere}, function, TIES[None]) == "mismatch"


def test_the_first_of_equal_maxima_is_promised():
    assert verdict({"max": preferring(aten.max, 1)}, lambda x: tuple(x.max(1)), TIES) == "mismatch"
    assert (
        verdict({"argmax": lambda *call: preferring(aten.max, 1)(*call)[1]}, lambda x: x.argmax(1), TIES) == "mismatch"
    )


def test_any_most_frequent_value_is_a_mode():
    def largest(x, *rest):
        values, indices = (-x).mode(*rest)
        return -values, indices

    assert verdict({"mode": largest}, lambda x: tuple(x.mode(1)), TIES) == "pass"
    assert verdict({"mode": lambda x, *rest: x.min(1)}, lambda x: tuple(x.mode(1)), TIES) == "mismatch"
    assert verdict({"mode": lambda x, *r: (largest(x)[0], x.mode()[1])}, lambda x: tuple(x.mode(1)), TIES) == "mismatch"


@pytest.mark.parametrize(("is_sorted", "right"), [(False, "pass"), (True, "mismatch")])
def test_unique_is_sorted_only_if_asked(is_sorted, right):
    def falling(x, *rest):
        values, places, counts = aten._unique2(-x, *rest)
        return -values, places, counts

    def function(x):
        return x.unique(sorted=is_sorted, return_inverse=True, return_counts=True)

    assert verdict({"_unique2": falling}, function, TIES) == right


def test_export_is_judged_alike():
    assert verdict(RIGHT, lambda a: tuple(linalg.svd(a)), randn(4, 3), capture="export") == "pass"


BACKEND = """
    import os, sys
    sys.path.insert(0, {tests!r})
    import torch, support, test_open_results as tests

    class Chosen(support.Overriding):
        def __init__(self):
            right = tests.RIGHT | dict(scatter=tests.first_wins)
            wrong = tests.spoilt("linalg_svd", 0, torch.neg) | dict(scatter=tests.adds_up)
            super().__init__(**right if os.path.exists("mended") else wrong)
"""


@pytest.mark.parametrize(
    ("function", "inputs"),
    [(lambda a: tuple(linalg.svd(a)), [randn(3, 3)]), (SCATTERS["alone"], [randn(3), REPEATED, randn(4)])],
)
def test_a_reproducer_passes_on_another_right_choice(function, inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    backend = write_file(tmp_path / "chosen.py", BACKEND.format(tests=str(ROOT / "tests")))
    scripts = []
    with session.using(f"{backend}:Chosen", captures=("trace",), isolation=False) as run:
        run.sink, run.wants_reproducers = lambda record, reproducer: scripts.append(reproducer), True
        with pytest.raises(CheckFailed):
            utils.compare_tracing_methods(function, *inputs)
    print(scripts[0])
    with pytest.raises(AssertionError):
        exec(scripts[0], {})
    (tmp_path / "mended").touch()
    exec(scripts[0], {})
