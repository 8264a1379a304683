"""LSTM, GRU and plain recurrent layers, on padded and on packed sequences."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.special import expit

from lowering_tests.backends.interpreter.dtypes import Array, cast, widen
from lowering_tests.backends.interpreter.kernels.matmul import drop_at_random
from lowering_tests.backends.interpreter.registry import kernel

#: From the input's share of the gates, the hidden state's share and the old state, to the new state (hidden first).
Cell = Callable[[Array, Array, list[Array]], list[Array]]


def _lstm_cell(from_input: Array, from_hidden: Array, state: list[Array]) -> list[Array]:
    admit, forget, candidate, emit = np.split(from_input + from_hidden, 4, -1)
    memory = expit(forget) * state[1] + expit(admit) * np.tanh(candidate)
    return [expit(emit) * np.tanh(memory), memory]


def _gru_cell(from_input: Array, from_hidden: Array, state: list[Array]) -> list[Array]:
    reset, update, _ = np.split(expit(from_input + from_hidden), 3, -1)
    last = slice(-state[0].shape[-1], None)
    candidate = np.tanh(from_input[:, last] + reset * from_hidden[:, last])
    return [candidate + update * (state[0] - candidate)]


def _sweep(cell: Cell, steps: list[Array], state: list[Array], weights: list[Array], has_biases: bool) -> list[Array]:
    """One direction of one layer. Advances `state` in place; a short step moves only the first sequences."""
    input_bias, hidden_bias = weights[2:4] if has_biases else (0, 0)
    outputs = []
    for step in steps:
        active = [part[: len(step)] for part in state]
        new = cell(step @ weights[0].T + input_bias, active[0] @ weights[1].T + hidden_bias, active)
        if len(weights) % 2:
            new[0] = new[0] @ weights[-1].T  # An LSTM's projection.
        for part, value in zip(active, new, strict=True):
            part[...] = value
        outputs.append(new[0])
    return outputs


def _layers(
    cell: Cell,
    x: Array,
    initial: Array | list[Array],
    parameters: Sequence[Array],
    has_biases: bool,
    layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    *,
    batch_sizes: Sequence[int] | Array,
) -> list[Array]:
    """`x` holds the rows of one step after another. Returns the output in that form, then the final state."""
    state = [widen(part) for part in (initial if isinstance(initial, list) else [initial])]
    orders = (1, -1) if bidirectional else (1,)
    sweeps = layers * len(orders)
    if any(part.shape[:2] != (sweeps, batch_sizes[0]) for part in state):
        raise ValueError(f"the initial state must hold {sweeps} layers and directions of {batch_sizes[0]} sequences")
    each = len(parameters) // sweeps
    rows = widen(x)
    for layer in range(layers):
        steps = np.split(drop_at_random(rows, dropout if train and layer else 0), np.cumsum(batch_sizes)[:-1])
        outputs = []
        for sweep, order in enumerate(orders, layer * len(orders)):
            weights = [widen(values) for values in parameters[sweep * each : (sweep + 1) * each]]
            hidden = _sweep(cell, steps[::order], [part[sweep] for part in state], weights, has_biases)
            outputs.append(np.concatenate(hidden[::order]))
        rows = np.concatenate(outputs, -1)
    return [cast(values, x.dtype) for values in (rows, *state)]


def _padded(cell: Cell, x: Array, *settings_and_batch_first: Any) -> list[Array]:
    *settings, batch_first = settings_and_batch_first
    x = x.swapaxes(0, 1) if batch_first else x
    length, batch, features = x.shape
    rows, *state = _layers(cell, x.reshape(length * batch, features), *settings, batch_sizes=[batch] * length)
    output = rows.reshape(length, batch, rows.shape[-1])
    return [output.swapaxes(0, 1) if batch_first else output, *state]


def _packed(cell: Cell, x: Array, batch_sizes: Array, *settings: Any) -> list[Array]:
    return _layers(cell, x, *settings, batch_sizes=batch_sizes)


_CELLS: dict[str, Cell] = {
    "lstm": _lstm_cell,
    "gru": _gru_cell,
    "rnn_tanh": lambda from_input, from_hidden, _: [np.tanh(from_input + from_hidden)],
    "rnn_relu": lambda from_input, from_hidden, _: [np.maximum(from_input + from_hidden, 0)],
}
for _name, _cell in _CELLS.items():
    kernel(f"{_name}.input")(functools.partial(_padded, _cell))
    kernel(f"{_name}.data")(functools.partial(_packed, _cell))
