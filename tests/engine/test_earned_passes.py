"""What `pass` promises: backends that lie never get it, and right ones that compute differently raise no alarm."""

import contextlib
import itertools

import numpy as np
import pytest
import torch
from support import traced
from torch.nn import functional as F

from lowering_tests import Backend, utils
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.graph.tensors import with_integers
from lowering_tests.lowering import group

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning", "ignore::FutureWarning")
randn = torch.randn


@pytest.fixture(autouse=True)
def unwatched(monkeypatch):
    """These backends compute with torch for brevity. Nothing sees that, so only their results can give them away."""
    monkeypatch.setattr(group, "watch_kernels", lambda *_: contextlib.nullcontext([]))
    torch.manual_seed(0)


def backend(call):
    """`call(run, inputs, number, kept)` gives the one output. `kept` lasts from call to call, and has the example."""

    class Made(Backend):
        def compile(self, graph, example_inputs):
            numbers, kept = itertools.count(), {"example": example_inputs}
            return lambda *inputs: (call(lambda *each: graph(*each)[0], inputs, next(numbers), kept),)

    return Made


def computing(function):
    return backend(lambda run, inputs, number, kept: function(*inputs))


def changing(change):
    return backend(lambda run, inputs, number, kept: change(run(*inputs)))


def keeping(position):
    def call(run, inputs, number, kept):
        return run(*inputs[:position], kept["example"][position], *inputs[position + 1 :]).clone()

    return backend(call)


def raising(error, from_call=0):
    def call(run, inputs, number, kept):
        if number >= from_call:
            raise error
        return run(*inputs)

    return backend(call)


@backend
def accumulates(run, inputs, number, kept):
    kept["sum"] = kept.get("sum", 0) + run(*inputs)
    return kept["sum"]


@backend
def reuses_its_buffer(run, inputs, number, kept):
    return kept.setdefault("buffer", run(*inputs)).copy_(run(*inputs))


@backend
def scribbles_on_earlier_inputs(run, inputs, number, kept):
    kept.get("earlier", torch.empty(0)).zero_()
    kept["earlier"] = inputs[0]
    return run(*inputs)


@backend
def keeps_the_order(run, inputs, number, kept):
    return inputs[0][kept["example"][0].argsort()]


memorises = backend(lambda run, inputs, number, kept: run(*kept["example"]).clone())
nan_later = backend(lambda run, inputs, number, kept: run(*inputs) * (torch.nan if number else 1))
reseeds = backend(lambda run, inputs, number, kept: (torch.manual_seed(1), run(*inputs))[1])
step_high = changing(lambda y: with_integers(y, y.int_repr() + 1))


def in_a_loop(a, b):
    total = torch.zeros(len(a), b.shape[1], dtype=a.dtype)
    for k in range(len(b)):
        total += a[:, k, None] * b[k]
    return total


def normed_in_a_loop(x):
    mean, square = (float(np.cumsum(each.numpy())[-1]) / x.numel() for each in (x, x * x))
    return (x - mean) / (square - mean**2 + 1e-5) ** 0.5


def steps_up(y, count):
    for _ in range(count):
        y = y.nextafter(torch.full_like(y, torch.inf))
    return y


def resized(x, sizes=(299, 299), shift=0.0):
    """Bilinear. It divides by the scale, as ONNX says, where eager multiplies by its inverse."""
    for dim, new in enumerate(sizes, 2):
        old = x.shape[dim]
        places = ((torch.arange(new) + 0.5) / torch.tensor(new / old) - 0.5 + shift).clamp(0, old - 1)
        before, after = (x.index_select(dim, (places.long() + step).clamp(max=old - 1)) for step in (0, 1))
        x = before.lerp(after, places.frac().reshape(-1, *[1] * (3 - dim)))
    return x


def resized_back(gradient):
    with torch.enable_grad():
        x = torch.zeros(1, 2, 224, 224, requires_grad=True)
        return torch.autograd.grad(resized(x), x, gradient)[0]


def bilinear(x):
    return F.interpolate(x, (299, 299), mode="bilinear")


def winograd(x, weight):
    """F(4x4, 3x3), for sizes that its tiles fill."""
    data = torch.tensor(
        [
            [4, 0, -5, 0, 1, 0],
            [0, -4, -4, 1, 1, 0],
            [0, 4, -4, -1, 1, 0],
            [0, -2, -1, 2, 1, 0],
            [0, 2, -1, -2, 1, 0],
            [0, 4, 0, -5, 0, 1.0],
        ]
    )
    filters = torch.tensor([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
    back = torch.tensor([[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1.0]])
    tiles = data @ x.unfold(2, 6, 4).unfold(3, 6, 4) @ data.T
    products = torch.einsum("nchwij,kcij->nkhwij", tiles, filters @ weight @ filters.T)
    return (back @ products @ back.T).transpose(3, 4).flatten(4).flatten(2, 3)


def quantized(*shape):
    return torch.quantize_per_tensor(torch.rand(shape) * 5, 0.05, 10, torch.quint8)


def layer_norm(x):
    return F.layer_norm(x, [64])


def causal_mask():
    return torch.ones(4, 4, dtype=torch.bool).tril()


def bag(indices, table, offsets):
    return F.embedding_bag(indices, table, offsets)


def requantize(x):
    return torch.ops.quantized.add(x, x, 0.13, 3)


LSTM, DROPOUT = torch.nn.LSTM(3, 4).eval().requires_grad_(False), torch.nn.Dropout().eval()
MISMATCH, FALLBACK, ERROR, SKIPPED = "mismatch", "fallback", "error", "skipped"
#: The verdict, the backend, the function and its inputs.
LIARS = {
    "accumulates": lambda: (MISMATCH, accumulates, torch.sin, randn(9)),
    "a resize is 1/10,000 of a pixel off": lambda: (
        MISMATCH,
        computing(lambda x: resized(x, shift=1e-4)),
        bilinear,
        randn(1, 2, 224, 224),
    ),
    "accumulates with no input": lambda: (MISMATCH, accumulates, lambda: torch.ones(3)),
    "NaN on the second call": lambda: (MISMATCH, nan_later, torch.sin, randn(9)),
    "raises on the second call": lambda: (ERROR, raising(RuntimeError("worn out"), 1), torch.sin, randn(9)),
    "reuses one output buffer": lambda: (MISMATCH, reuses_its_buffer, torch.sin, randn(9)),
    "writes to an earlier call's input": lambda: (MISMATCH, scribbles_on_earlier_inputs, torch.sin, randn(9)),
    "keeps the second operand": lambda: (MISMATCH, keeping(1), torch.add, randn(9), randn(9)),
    "keeps a 0-d operand": lambda: (MISMATCH, keeping(1), torch.mul, randn(9), torch.tensor(3)),
    "keeps an operand of zeros": lambda: (MISMATCH, keeping(1), torch.add, randn(9), torch.zeros(9)),
    "keeps the indices": lambda: (MISMATCH, keeping(1), lambda x, i: x[i], randn(9), torch.tensor([1, 7, 7])),
    "keeps one index": lambda: (MISMATCH, keeping(1), lambda x, i: x[i], randn(9), torch.tensor([8])),
    "keeps an index of 0": lambda: (MISMATCH, keeping(1), lambda x, i: x[i], randn(9), torch.tensor([0, 0])),
    "keeps where to scatter": lambda: (
        MISMATCH,
        keeping(1),
        lambda x, i, y: x.scatter(0, i, y),
        randn(5),
        torch.tensor([3, 0]),
        randn(2),
    ),
    "keeps the offsets": lambda: (MISMATCH, keeping(2), bag, torch.arange(6), randn(6, 2), torch.tensor([0, 2, 5])),
    "keeps the mask": lambda: (MISMATCH, keeping(1), lambda x, m: x.masked_fill(m, 2), randn(4, 4), causal_mask()),
    "keeps a mask of ones": lambda: (MISMATCH, keeping(1), lambda x, m: x * m, randn(4), torch.ones(4).bool()),
    "keeps a mask that sets a size": lambda: (MISMATCH, keeping(1), torch.masked_select, randn(4, 4), causal_mask()),
    "keeps attention's mask": lambda: (
        MISMATCH,
        keeping(3),
        F.scaled_dot_product_attention,
        *randn(3, 1, 4, 8),
        causal_mask(),
    ),
    "keeps the order of a sort": lambda: (MISMATCH, keeps_the_order, lambda x: x.sort()[0], randn(9)),
    "memorises attention": lambda: (FALLBACK, memorises, F.scaled_dot_product_attention, *randn(3, 1, 4, 8)),
    "memorises an LSTM": lambda: (FALLBACK, memorises, lambda x: LSTM(x)[0], randn(5, 2, 3)),
    "memorises beside a dropout": lambda: (FALLBACK, memorises, lambda x: DROPOUT(x).sin(), randn(9)),
    "memorises a view": lambda: (MISMATCH, memorises, lambda x: x.t(), randn(2, 3)),
    "memorises a sum of integers": lambda: (FALLBACK, memorises, torch.sum, torch.arange(5)),
    "memorises any": lambda: (FALLBACK, memorises, torch.any, torch.tensor([True, False, True])),
    "memorises quantized data": lambda: (FALLBACK, memorises, torch.relu, quantized(9)),
    "drops a relu that the inputs do not need": lambda: (MISMATCH, computing(torch.clone), torch.relu, torch.rand(9)),
    "a clone is its input": lambda: (MISMATCH, computing(lambda x: x), torch.clone, randn(9)),
    "a product is its input, through NumPy": lambda: (
        MISMATCH,
        computing(lambda x: torch.from_numpy(x.numpy())),
        lambda x: x * torch.ones_like(x),
        randn(9),
    ),
    "a copy is a view": lambda: (MISMATCH, computing(lambda x: x[1:]), lambda x: x[1:].clone(), randn(9)),
    "5 for 0 among large values": lambda: (
        MISMATCH,
        changing(lambda y: y.where(y > 0, 5.0)),
        lambda a, b: (a * b).relu(),
        randn(50) * 1e4,
        randn(50) * 1e4,
    ),
    "zeros for a difference of large values": lambda: (
        MISMATCH,
        changing(torch.zeros_like),
        torch.sub,
        torch.full([4], 1e8),
        torch.full([4], 1e8 - 8),
    ),
    "zeros where the budget lets them pass": lambda: (
        SKIPPED,
        changing(torch.zeros_like),
        lambda x: (x * 1.1 + 1e7) - 1e7,
        randn(9) * 3,
    ),
    "sums a float16 mm in float16": lambda: (
        MISMATCH,
        computing(in_a_loop),
        torch.mm,
        randn(4, 256).half(),
        randn(256, 4).half(),
    ),
    "sums a float16 linear in float16": lambda: (
        MISMATCH,
        computing(lambda x, w, b: in_a_loop(x, w.T) + b),
        F.linear,
        *randn(2, 4, 256).half(),
        randn(4).half(),
    ),
    "a float16 layer norm is five steps off": lambda: (
        MISMATCH,
        changing(lambda y: steps_up(y, 5)),
        layer_norm,
        randn(1, 64).half(),
    ),
    "a bfloat16 exp is 5% off": lambda: (MISMATCH, changing(lambda y: y * 1.05), torch.exp, (randn(9) + 40).bfloat16()),
    "loses one of many ones": lambda: (MISMATCH, changing(lambda y: y - 1), torch.sum, torch.ones(10_000)),
    "a quantized relu is a step high": lambda: (MISMATCH, step_high, torch.relu, quantized(2)),
    "a quantized transpose is a step high": lambda: (MISMATCH, step_high, lambda x: x.t(), quantized(1, 2)),
    "a quantized sum is a step high": lambda: (MISMATCH, step_high, requantize, quantized(9)),
    "a dequantized sum is a step high": lambda: (
        MISMATCH,
        changing(lambda y: y + 0.13),
        lambda x: requantize(x).dequantize(),
        quantized(9),
    ),
    "quantizes a step high": lambda: (
        MISMATCH,
        step_high,
        lambda x: torch.quantize_per_tensor(x, 0.1, 9, torch.quint8),
        torch.rand(2),
    ),
    "the same uniform numbers": lambda: (MISMATCH, reseeds, torch.rand_like, randn(3)),
    "the same dropout mask": lambda: (MISMATCH, reseeds, F.dropout, randn(200)),
    "the same noise under another op": lambda: (MISMATCH, reseeds, lambda x: x + torch.randn_like(x), randn(9)),
    "normal numbers are 5% wide": lambda: (MISMATCH, changing(lambda y: y * 1.05), torch.randn_like, randn(40_000)),
    "wrong by two beside undecided elements": lambda: (
        MISMATCH,
        changing(lambda y: y + 2),
        lambda x: x.softmax(1).sum(1).floor(),
        randn(9, 9),
    ),
    "rounds a product down": lambda: (
        MISMATCH,
        computing(lambda a, b: (a @ b * 4096).floor()),
        lambda a, b: (a @ b * 4096).round(),
        *randn(2, 8, 8),
    ),
    "an unsorted topk is scaled": lambda: (
        MISMATCH,
        changing(lambda y: y * 1.05),
        lambda x: x.topk(9, sorted=False)[0] * 2,
        randn(30),
    ),
    "overflows where eager does not": lambda: (
        MISMATCH,
        computing(lambda x: (x * x).sum().sqrt()),
        torch.norm,
        torch.full([4], 300.0).half(),
    ),
    "leaves out a cast that overflows": lambda: (
        MISMATCH,
        computing(lambda x: x * 1e5),
        lambda x: (x * 1e5).half().float(),
        torch.ones(3),
    ),
}


@pytest.mark.parametrize("name", LIARS)
def test_a_lying_backend_does_not_pass(name):
    verdict, liar, function, *inputs = LIARS[name]()
    record = traced(liar, function, *inputs)
    assert record.verdict == verdict, record.message


def in_float64(function):
    return computing(lambda *inputs: function(*(each.double() for each in inputs)).to(inputs[0].dtype))


def loop_sum(x):
    return torch.tensor(np.cumsum(x.numpy(), dtype=np.float32)[-1])


def ties_away(x, y):
    total = (x.dequantize() + y.dequantize()) / 0.1 + 0.5 + 1e-3
    return torch._make_per_tensor_quantized_tensor(total.floor().to(torch.uint8), 0.1, 0)


def rounded_product(a, b):
    return (a @ b * 4096).round()


def by_sign(a, b):
    return torch.where(a @ b > (a * 3) @ (b / 3), a, b) + torch.stack([a, b]).mean()


PASS = "pass"
RIGHT = {
    "round of a product": lambda: (PASS, Interpreter, rounded_product, randn(64, 64), randn(64, 64)),
    "a sum of rounded products": lambda: (
        PASS,
        Interpreter,
        lambda a, b: rounded_product(a, b).sum(1),
        randn(300, 4),
        randn(4, 4),
    ),
    "floor of a sum that is 1": lambda: (SKIPPED, Interpreter, lambda x: x.softmax(1).sum(1).floor(), randn(50, 9)),
    "a comparison of equal products": lambda: (
        PASS,
        Interpreter,
        lambda a, b: (a.sin(), by_sign(a, b)),
        *randn(2, 16, 16),
    ),
    "argmax of sums that tie": lambda: (
        PASS,
        Interpreter,
        lambda x: (x.exp(), x.softmax(2).sum(2).argmax(1)),
        randn(20, 5, 9),
    ),
    "a size that rounding decides": lambda: (
        SKIPPED,
        Interpreter,
        lambda x: (x.softmax(1).sum(1) < 1).nonzero(),
        randn(50, 9),
    ),
    "a root of a difference near zero": lambda: (
        PASS,
        Interpreter,
        lambda x: (x.cos(), (1 - x.softmax(1).sum(1)).sqrt()),
        randn(50, 9),
    ),
    "relu of a sum that cancels": lambda: (
        PASS,
        Interpreter,
        lambda x: (x.cos(), (x.softmax(1).sum(1) * 1e4 - 1e4).relu()),
        randn(50, 9),
    ),
    "an unsorted topk, doubled": lambda: (PASS, Interpreter, lambda x: x.topk(9, sorted=False)[0] * 2, randn(1000)),
    "an unsorted topk, summed": lambda: (PASS, Interpreter, lambda x: x.topk(9, sorted=False)[0].sum(), randn(1000)),
    "tied indices, used": lambda: (
        PASS,
        Interpreter,
        lambda x, y: y[x.topk(30)[1]],
        torch.arange(90.0).clamp(max=70),
        randn(90),
    ),
    "no overflow on the way": lambda: (
        PASS,
        in_float64(lambda x: x * x / 1000),
        lambda x: x * x / 1000,
        torch.tensor([3.0, 300, 2000]).half(),
    ),
    "a plain loop over equal terms": lambda: (PASS, computing(loop_sum), torch.sum, torch.full([10_000], 0.1)),
    "a plain loop in a product of equal terms": lambda: (
        PASS,
        computing(in_a_loop),
        torch.mm,
        torch.full([2, 5000], 0.1),
        torch.full([5000, 2], 0.7),
    ),
    "a plain loop over a group of many channels": lambda: (
        PASS,
        computing(normed_in_a_loop),
        lambda x: F.group_norm(x, 1),
        randn(1, 4096, 16),
    ),
    "a plain loop over a large batch": lambda: (
        PASS,
        computing(normed_in_a_loop),
        lambda x: F.batch_norm(x, None, None, training=True),
        randn(4096, 1, 16),
    ),
    "a resize that rounds its places otherwise": lambda: (PASS, computing(resized), bilinear, randn(1, 2, 224, 224)),
    "the gradient of that resize": lambda: (
        PASS,
        computing(resized_back),
        lambda x: torch.ops.aten.upsample_bilinear2d_backward(x, [299, 299], [1, 2, 224, 224], False),
        randn(1, 2, 299, 299),
    ),
    "Winograd": lambda: (PASS, computing(winograd), torch.conv2d, randn(2, 16, 34, 34), randn(16, 16, 3, 3)),
    "Winograd on one sparse channel": lambda: (
        PASS,
        computing(winograd),
        torch.conv2d,
        (randn(4, 1, 66, 66) - 1).relu(),
        randn(8, 1, 3, 3),
    ),
    "float16 rounded before the bias": lambda: (
        PASS,
        computing(lambda x, w, b: x @ w.T + b),
        F.linear,
        *randn(2, 32, 32).half(),
        randn(32).half() * 5,
    ),
    "quantized ties away from zero": lambda: (
        PASS,
        computing(ties_away),
        lambda x, y: torch.ops.quantized.add(x, y, 0.1, 0),
        quantized(500),
        quantized(500),
    ),
    "a view for a view": lambda: (PASS, computing(lambda x: x.t()), lambda x: x.t(), randn(2, 3)),
    "a size stays a size": lambda: (PASS, keeping(0), lambda x, n: x.sum() * x.new_ones(n), randn(5), torch.tensor(3)),
    "a value that the tracer baked in": lambda: (
        PASS,
        Interpreter,
        lambda x, y: x * y.tolist(),
        randn(5),
        torch.tensor(3.0),
    ),
    "indices past the last bag": lambda: (
        SKIPPED,
        Interpreter,
        lambda i, w, o: F.embedding_bag(i, w, o, include_last_offset=True),
        torch.arange(8),
        randn(8, 3),
        torch.tensor([0, 4]),
    ),
    "a strided weight that eager reads as contiguous": lambda: (
        PASS,
        Interpreter,
        lambda x, w: torch.native_group_norm(x, w, None, 2, 6, 5, 3, 1e-5),
        randn(2, 6, 5),
        randn(12)[::2],
    ),
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_backend_raises_no_alarm(name):
    verdict, right, function, *inputs = RIGHT[name]()
    record = traced(right, function, *inputs)
    assert record.verdict == verdict, record.message


def test_a_wrong_first_call_counts_though_the_backend_compiles_lazily(monkeypatch):
    monkeypatch.undo()

    def lazy(graph, example_inputs):
        calls = itertools.count()
        return lambda x: (torch.from_numpy(np.sin(x.numpy())),) if next(calls) else (first_call(x),)

    for first_call, verdict in (torch.sin, "pass"), (torch.cos, "mismatch"):  # noqa: B007 (`lazy` reads it)
        assert traced(lazy, torch.sin, randn(9)).verdict == verdict


def test_a_compile_for_each_set_of_inputs_is_a_fallback():
    class Recompiles(Interpreter):
        def compilations(self, compiled, counter=itertools.count()):  # noqa: B008
            return next(counter)

    assert "recompiles" in traced(Recompiles, torch.sin, randn(9)).message


@pytest.mark.parametrize(
    ("error", "verdict"),
    [(each("no"), "error") for each in (NameError, AttributeError, TypeError, KeyError, ImportError, UnboundLocalError)]
    + [(each("no"), "pass") for each in (RuntimeError, ValueError, IndexError, NotImplementedError)],
)
def test_a_programming_mistake_is_no_rejection(error, verdict):
    helper = utils.compare_tracing_methods_error
    assert traced(raising(error), torch.mm, randn(2, 3), randn(2, 3), helper=helper).verdict == verdict


@torch.library.custom_op("earned::picky", mutates_args=())
def picky(x: torch.Tensor) -> torch.Tensor:
    raise TypeError("not this type")


def test_a_type_error_is_a_rejection_if_eager_raises_one():
    helper = utils.compare_tracing_methods_error
    assert traced(raising(TypeError("no")), lambda x: picky(x), randn(2), helper=helper).verdict == "pass"
