"""aten::lstm: long short-term memory layers over a sequence."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _recurrent

OPS = {"aten::lstm"}


class SimpleLstmModule(torch.nn.Module):
    def __init__(self, **settings):
        super().__init__()
        self.layer = torch.nn.LSTM(_recurrent.FEATURES, _recurrent.HIDDEN, **settings)

    def forward(self, x, hidden, memory):
        return self.layer(x, (hidden, memory))


class WeightsAsInputsModule(torch.nn.Module):
    def forward(self, x, hidden, memory, input_weight, hidden_weight, input_bias, hidden_bias):
        weights = [input_weight, hidden_weight, input_bias, hidden_bias]
        return torch.lstm(x, [hidden, memory], weights, True, 1, 0.0, False, False, False)


def initial_state(layer):
    return _recurrent.state(layer, layer.proj_size or layer.hidden_size), _recurrent.state(layer)


class TestLstm(utils.LoweringTestCase):
    def test_ordinary(self):
        module = SimpleLstmModule().eval()
        utils.run_comparison_tests(module, (_recurrent.sequences(), *initial_state(module.layer)), OPS)

    @utils.each(_recurrent.SETTINGS, projection={"proj_size": 3, "num_layers": 2, "bidirectional": True})
    def test_settings(self, **settings):
        module = SimpleLstmModule(**settings).eval()
        utils.compare_tracing_methods(
            module, _recurrent.sequences(module.layer.batch_first), *initial_state(module.layer), fusible_ops=OPS
        )

    def test_training_drops_everything_between_layers(self):
        module = SimpleLstmModule(num_layers=2, dropout=1.0).train()
        utils.compare_tracing_methods(module, _recurrent.sequences(), *initial_state(module.layer), fusible_ops=OPS)

    @utils.each(_recurrent.SEQUENCES)
    def test_input(self, x):
        module = SimpleLstmModule(bidirectional=True).eval()
        utils.compare_tracing_methods(module, x, *initial_state(module.layer), fusible_ops=OPS)

    def test_unbatched(self):
        module = SimpleLstmModule().eval()
        utils.compare_tracing_methods(
            module, _recurrent.sequences()[:, 0], *(part[:, 0] for part in initial_state(module.layer)), fusible_ops=OPS
        )

    def test_weights_as_inputs(self):
        state = initial_state(SimpleLstmModule().layer)
        utils.compare_tracing_methods(
            WeightsAsInputsModule(), _recurrent.sequences(), *state, *_recurrent.weights(gates=4), fusible_ops=OPS
        )

    def test_rejects_empty_sequence(self):
        state = initial_state(SimpleLstmModule().layer)
        utils.compare_tracing_methods_error(
            WeightsAsInputsModule(), _recurrent.sequences()[:0], *state, *_recurrent.weights(gates=4), fusible_ops=OPS
        )

    @utils.each(long=(33, 2), wide=(2, 1031))
    def test_sizes(self, steps, batch):
        state = [torch.randn(1, batch, _recurrent.HIDDEN) for _ in range(2)]
        utils.compare_traced(
            SimpleLstmModule().eval(), torch.randn(steps, batch, _recurrent.FEATURES), *state, fusible_ops=OPS
        )
