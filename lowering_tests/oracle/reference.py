"""Runs a program in float64, and measures how far rounding at each node can move its results."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node
from torch.fx.node import map_aggregate

from lowering_tests.graph.aliasing import fed_by, written_arguments, written_roots
from lowering_tests.graph.facts import facts
from lowering_tests.graph.program import Program, Step, Values, call_target, resolve
from lowering_tests.graph.schema import bind, is_custom, op_name, shortest_call
from lowering_tests.graph.tensors import copy_tensors, identical, is_float8, storage_id, tensors_in
from lowering_tests.oracle import rounding, unspecified
from lowering_tests.oracle.factorisations import FACTORISATIONS
from lowering_tests.oracle.precision import FULL, Precision
from lowering_tests.oracle.rounding import is_inexact

_DRAWS = 4
# Far below a rounding unit, so that it measures a slope and steps over no edge; far above float64's own noise.
_PROBE_SIZE = 2.0**-30
# In rounding units. One would mostly be rounded away.
_FLOAT32_PROBE = 4
# Up or down, by one unit on average. Were all of one size, those of `x` and `y` would often cancel in `x - y`.
_STEPS = torch.outer(torch.linspace(0.75, 1.25, 128), torch.tensor([-1.0, 1.0])).flatten().double()
# Each is run up and down, so an element that rounding can push over a jump is all but sure to go over in one.
_ROUGH_DRAWS = 6
_STEEPEST = 1000
_STAND_IN = torch.tensor(False)
_MANY, _STRIDES = 2**16, (151, 101, 53, 17, 1)
# A float64 run cannot tell whether float64 has rounded, unless the result has digits to spare.
_FITS_IN = {torch.float64: torch.float32, torch.complex128: torch.complex64}


def wide_type(dtype: torch.dtype, wide: torch.dtype = torch.float64) -> torch.dtype:
    return wide.to_complex() if dtype.is_complex else wide if dtype.is_floating_point else dtype


def widen(value: Any, wide: torch.dtype = torch.float64, copy: bool = True) -> Any:
    if isinstance(value, list | tuple):
        return [widen(item, wide, copy) for item in value]
    can_widen = isinstance(value, Tensor) and not value.is_quantized
    return value.to(wide_type(value.dtype, wide), copy=copy) if can_widen else value


@contextlib.contextmanager
def _by_default(dtype: torch.dtype) -> Iterator[None]:
    previous = torch.get_default_dtype()
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(previous)


class Reference:
    def __init__(
        self,
        program: Program,
        inputs: Sequence[Tensor],
        eager: Values,
        precision: Precision,
        call: Step,
        wide: torch.dtype = torch.float64,
    ) -> None:
        """`eager` holds each node's value in the program's own types, as `call` has computed it."""
        self._call, self._wide = call, wide
        self._program, self._eager, self._precision = program, eager, precision
        self._start = program.initial_values(inputs, only_read=True)
        written = written_roots(program.graph)
        #: The positions among the results of the inputs that no op writes to.
        self.untouched = {
            position
            for position, node in enumerate(program.placeholders, len(program.outputs))
            if node not in written and identical(self._start[node], eager[node])
        }
        self._opaque: set[Node] = set()
        self._sensitivities: dict[Node, list[Tensor]] = {}
        #: The custom ops that have no float64 form.
        unknown = [node for node in program.ops if is_custom(node) and not facts(node).formula]
        self.without_float64 = {node for node in unknown if not _takes_float64(node, eager)}
        rounders = [node for node in program.calls if rounding.rounds(node, eager)]
        narrowed = {node for node, value in self._start.items() if precision.changes(value)}
        fed = fed_by(program.graph, {*rounders, *narrowed})
        #: The nodes whose values rounding may have moved.
        self.computed = fed | {*rounders, *narrowed}
        # A narrowing cast of exact data has one right result. Of computed data, it may round either way.
        narrowing = [node for node in program.calls if node in fed and rounding.narrows(node, eager)]
        # The steps of float8 are too coarse to count as noise, so such a cast is a jump.
        to_float8 = {node for node in narrowing if is_float8(eager[node].dtype)}
        rounders += [node for node in narrowing if node not in to_float8]
        self._noise = {node: rounding.noise(node, eager, len(rounders) == 1, precision) for node in rounders}
        self._absolute = {node: rounding.absolute_error(node, eager) for node in rounders}
        self._jumps = {node for node in program.ops if rounding.may_jump(node, eager)} | to_float8
        self._shuffled = {node for node in program.ops if unspecified.order_flows_on(node, eager)}
        #: The nodes at which right backends may part ways: jumps of computed values, and open orders.
        self.forks = (self._jumps & fed) | self._shuffled
        # On given inputs a comparison has one right answer, which is the one in their own type.
        self._as_given = self._jumps - fed - self._noise.keys()
        #: Whether any node takes a rounded value, and so may meet a kink or a pole that a slope does not show.
        self.is_chained = bool(fed & set(program.ops))

    @functools.cached_property
    def _constants(self) -> Values:
        weights = {node: value for node, value in self._start.items() if node.op == "get_attr"}
        return {node: widen(value, self._wide, copy=False) for node, value in weights.items()}

    @functools.cached_property
    def _weights_memory(self) -> set[int]:
        return set(map(storage_id, tensors_in(list(self._constants.values()))))

    @property
    def rounds(self) -> bool:
        return bool(self._noise)

    @property
    def is_smooth(self) -> bool:
        return not self._jumps

    def measure(self) -> tuple[list[Any], list[Any]]:
        """Each result in float64, and for the float ones the largest change that rounding caused in each element."""
        exact = self._run(0, 0.0)
        spreads = [torch.zeros(value.shape, dtype=torch.float64) if is_inexact(value) else None for value in exact]
        scale = _PROBE_SIZE / max(noise.result for noise in self._noise.values())
        for draw in range(self._draws):
            try:
                near, far = self._run(draw, scale), self._run(draw, 2 * scale)
            except (RuntimeError, IndexError):
                continue  # Pushed out of the op's domain.
            for spread, *points in zip(spreads, exact, near, far, strict=True):
                if spread is not None and len({point.shape for point in points}) == 1:
                    torch.maximum(spread, _smooth_change(*points) / scale, out=spread)
        for position, (value, spread) in enumerate(zip(exact, spreads, strict=True)):
            # The drift of a long sum is added outright. Drawn at random, it could cancel an operand's in every draw.
            if spread is not None and (drift := self.drift_at(position)):
                spread += drift * value.abs().nan_to_num(0.0, 0.0)
        return exact, spreads

    @property
    def _draws(self) -> int:
        return _DRAWS if self.is_chained or any(noise.operands for noise in self._noise.values()) else 0

    def drift_at(self, position: int) -> float:
        nodes = self._program.outputs[position : position + 1]
        return sum(self._noise[node].drift for node in nodes if node in self._noise)

    def rough_spreads(self) -> Iterator[list[Tensor | None]]:
        """After each draw, the spreads so far. Float32 can show only errors of about their real size."""
        if not self._draws:
            return
        floats = filter(is_inexact, tensors_in(list(self._eager.values())))
        is_eager = all(each.dtype == self._wide for each in floats)
        base = self.results(self._eager) if is_eager else self._run(0, 0.0)
        spreads = [torch.zeros_like(value) if is_inexact(value) else None for value in base]
        for draw in range(self._draws):
            try:
                moved = self._run(draw, _FLOAT32_PROBE)
            except (RuntimeError, IndexError):
                return
            for spread, old, new in zip(spreads, base, moved, strict=True):
                if spread is not None and old.shape == new.shape:
                    change = (new - old).abs_().nan_to_num_(0.0, 0.0).div_(_FLOAT32_PROBE)
                    torch.maximum(spread, change, out=spread)
            yield spreads

    def rough_runs(self) -> Iterator[list[Any]]:
        """The results when every node errs by all that it may, and every open order is drawn anew."""
        for draw, sign in itertools.product(range(_ROUGH_DRAWS), (1, -1)):
            with contextlib.suppress(RuntimeError, IndexError):
                yield self._run(draw, sign, rough=True)

    def _run(self, draw: int, scale: float, rough: bool = False) -> list[Any]:
        placeholders = self._program.placeholders
        # Where inputs are rounded or not as the backend likes, these are their only two values.
        narrow = self._precision.rounded if rough and draw % 2 and self._precision != FULL else None
        inputs = copy_tensors(
            map(self._start.get, placeholders),
            lambda each: widen(narrow(each) if narrow else each, self._wide),
        )
        constants = {node: widen(narrow(self._start[node])) for node in self._constants} if narrow else self._constants
        values = constants | dict(zip(placeholders, inputs, strict=True))
        generator = torch.Generator().manual_seed(draw)
        for node in self._program.calls:
            if scale and node in self._noise:
                values[node] = self._with_errors(node, values, scale, rough, generator)
            elif rough and node in self._shuffled:
                values[node] = unspecified.in_another_order(node, values, draw * 2 + (scale > 0))
            else:
                args: Any = map_aggregate(node.args, narrow) if narrow and node in self._jumps else node.args
                values[node] = self._compute(node, resolve(args, values), resolve(node.kwargs, values), values)
        return [value.to_dense() if is_inexact(value) else value for value in self.results(values)]

    def results(self, values: Values) -> list[Any]:
        """As `Program.results`, with a stand-in for each input that stays as it was, and so needs no budget."""
        found = enumerate(self._program.results(values))
        return [_STAND_IN if position in self.untouched else value for position, value in found]

    def _with_errors(self, node: Node, values: Values, scale: float, rough: bool, generator: torch.Generator) -> Any:
        noise, dtype, known = self._noise[node], rounding.result_dtype(node, self._eager), facts(node)
        assert dtype is not None
        is_narrow, dtype = known.gated and self._precision.covers(dtype), self._precision.inner(dtype)
        scale *= rounding.units(dtype) if rough else 1
        # Whether a value lies on a jump is decided by the errors of the nodes before it, not by made-up ones.
        # In a declared precision, though, such a node rounds inside before it jumps.
        is_exact = known.rounds_once or node in self._jumps
        sizes = {} if rough and is_exact and not (self._precision != FULL and node in self.forks) else noise.operands
        kept = written_arguments(node)
        # A weight is most of what there is to copy, and without its noise the spread is only smaller.
        steady = self._constants if self._wide != torch.float64 else ()
        moved = {
            source: _moved(values[source], sizes[source] * scale, generator)
            if source in sizes and source not in kept and source not in steady
            else values[source]
            for source in node.all_input_nodes
        }
        result = self._compute(node, resolve(node.args, moved), resolve(node.kwargs, moved), values)
        if (error := self._absolute[node]) is not None and error.shape == result.shape:
            unit = min(rounding.rounding_unit(dtype), rounding.rounding_unit(dtype if is_narrow else torch.float32))
            result = result + (_moved(error, unit * scale, generator) - error).to(result.dtype)
        size = noise.result * scale
        for position, tensor in enumerate(filter(is_inexact, rounding.produced(node, result, values))):
            if storage_id(tensor) in self._weights_memory:
                continue  # A view of the program's own weight.
            if node in self.without_float64:
                sensitivity = self._sensitivity(node)[position]
                tensor.add_(_moved(sensitivity, size, generator) - sensitivity)
            elif node in self._opaque:
                # No slope shows through it, so its terms may cancel unseen. Its largest result gives their size.
                largest = tensor.abs().nan_to_num(0.0, 0.0).max() if tensor.numel() else 0.0
                tensor.add_((_moved(torch.ones_like(tensor), size, generator) - 1) * largest)
            # The last rounding of a result is counted by the budget itself.
            elif (kept or any(user.op != "output" for user in node.users)) and 0 not in tensor.stride():
                rounded = _moved(tensor, size, generator)
                if rough and (known.exact_if_it_fits or node.kwargs.get("rounding_mode")):
                    rounded = rounded.where(tensor != tensor.to(_FITS_IN.get(dtype, dtype)), tensor)
                tensor.copy_(rounded)
        return result

    def _sensitivity(self, node: Node) -> list[Tensor]:
        """How far each float result moves, in rounding units, when the operands go to a neighbour in their own type."""
        if node not in self._sensitivities:
            generator = torch.Generator().manual_seed(0)
            results = [widen(each) for each in _called(node, self._eager, Tensor.clone) if is_inexact(each)]
            found = self._sensitivities[node] = [each.abs().nan_to_num(0.0, 0.0) for each in results]
            for _ in range(_DRAWS):
                with contextlib.suppress(Exception):
                    moved = _called(node, self._eager, functools.partial(_neighbours, generator=generator))
                    for largest, old, new in zip(found, results, filter(is_inexact, moved), strict=True):
                        change = (widen(new) - old).abs().nan_to_num(0.0, 0.0) / rounding.rounding_unit(new.dtype)
                        # Far more than the largest result is a jump, and no rounding.
                        torch.maximum(largest, change.where(change <= _STEEPEST * largest.max(), 0.0), out=largest)
        return self._sensitivities[node]

    def _compute(self, node: Node, args: list[Any], kwargs: dict[str, Any], values: Values) -> Any:
        name = op_name(node)
        stays_as_given = node in self._as_given and not facts(node).casts
        narrow = facts(node).width_dependent or node in self.without_float64 or stays_as_given
        if narrow or name.startswith("quantized::") or node.target is torch.ops.aten.view.dtype:
            return self._in_own_types(node, values)
        if name == "aten::rms_norm":
            arguments = bind(node.target, args, kwargs)  # type: ignore[arg-type]
            if arguments["eps"] is None:
                accumulator = torch.promote_types(self._eager[node].dtype, torch.float32)
                args, kwargs = shortest_call(node.target, arguments | {"eps": torch.finfo(accumulator).eps})  # type: ignore
        args, kwargs = map_aggregate(
            (args, kwargs), lambda item: wide_type(item, self._wide) if isinstance(item, torch.dtype) else item
        )
        try:
            with _by_default(self._wide):
                if formula := facts(node).formula:
                    return formula(bind(node.target, args, kwargs))  # type: ignore[arg-type]
                result = self._call(node, list(args), dict(kwargs))
        except Exception:
            return self._in_own_types(node, values)
        if kind := FACTORISATIONS.get(facts(node).choice):
            choice = kind(node, bind(node.target, args, kwargs))  # type: ignore[arg-type]
            return choice.aligned(result, self._eager[node]) if choice.is_open else result
        if facts(node).casts:
            return self._as_cast(node, result)
        return widen(result, self._wide) if name == "aten::dequantize" else result

    def _as_cast(self, node: Node, result: Tensor) -> Tensor:
        """Between two float64s a cast would neither copy nor round."""
        if not is_inexact(result):
            return result
        if storage_id(self._eager[node]) != storage_id(self._eager[node.args[0]]):  # type: ignore[index]
            result = result.clone()
        if rounding.narrows(node, self._eager):
            # A cast that the user wrote overflows, even of a computed value.
            narrow = result.to(self._eager[node].dtype).to(result.dtype)
            overflows = result.abs() > torch.finfo(self._eager[node].dtype).max
            result.copy_(narrow.where(overflows, result) if node in self._noise else narrow)
        return result

    def _in_own_types(self, node: Node, values: Values) -> Any:
        """For an op that has no float64 form."""
        self._opaque.add(node)
        narrow = {
            source: values[source].to(self._eager[source].dtype) if is_inexact(values[source]) else values[source]
            for source in node.all_input_nodes
        }
        result = self._call(node, resolve(node.args, narrow), resolve(node.kwargs, narrow))
        for target in written_arguments(node):
            values[target].copy_(narrow[target])
            if result is narrow[target]:
                return values[target]
        return widen(result, self._wide)


def _called(node: Node, values: Values, change: Callable[[Tensor], Tensor]) -> list[Tensor]:
    """What the node produces from changed copies of its float operands."""
    operands = {source: values[source] for source in node.all_input_nodes}
    changed = {
        source: change(each) if is_inexact(each) else copy_tensors([each])[0] for source, each in operands.items()
    }
    result = call_target(node, resolve(node.args, changed), resolve(node.kwargs, changed))
    return list(rounding.produced(node, result, changed))


def _neighbours(tensor: Tensor, generator: torch.Generator) -> Tensor:
    return _moved(widen(tensor), 2 * rounding.rounding_unit(tensor.dtype), generator).to(tensor.dtype)


def _takes_float64(node: Node, eager: Values) -> bool:
    """It may refuse, or compute in float32 all the same, or read the bytes as float32."""
    try:
        wide, narrow = (list(filter(is_inexact, _called(node, eager, each))) for each in (widen, Tensor.clone))
        return all(
            one.dtype == wide_type(other.dtype)
            and one.shape == other.shape
            and (one - other).abs().nan_to_num(0.0, 0.0).sum() <= 0.1 * other.abs().nan_to_num(0.0, 0.0).double().sum()
            for one, other in zip(wide, narrow, strict=True)
        )
    except Exception:
        return False


def _moved(value: Any, size: float, generator: torch.Generator) -> Any:
    if not is_inexact(value):
        return value
    if value.numel() > _MANY and value.dim() <= len(_STRIDES) and not value.is_complex():
        # Drawing one for each element of a weight would take longer than the op. Overlapping windows do as well.
        strides = _STRIDES[-value.dim() :]
        count = sum(length * stride for length, stride in zip(value.shape, strides, strict=True))
        if count > value.numel():
            count, strides = value.numel(), torch.empty(value.shape, device="meta").stride()
        factors = 1 + size * _STEPS.take(torch.randint(len(_STEPS), [count], generator=generator))
        return value * factors.to(value.dtype).as_strided(value.shape, strides)
    steps = _STEPS.take(torch.randint(len(_STEPS), value.shape, generator=generator))
    if value.is_complex():
        # Each part errs in proportion to the whole, so one that is zero need not stay so.
        steps = torch.complex(steps, _STEPS.take(torch.randint(len(_STEPS), value.shape, generator=generator)))
        return ((1 + size * steps) * value).where(value.isfinite(), value)
    return (1 + size * steps).to(value.dtype) * value


def _smooth_change(exact: Tensor, near: Tensor, far: Tensor) -> Tensor:
    """The change over one step, where two steps agree on it. At a jump or a pole they do not, and it is zero."""
    first, second = near - exact, far - near
    change = torch.minimum(first.abs(), second.abs())
    return change.where(((first - second).abs() <= change / 2) & change.isfinite(), 0.0)
