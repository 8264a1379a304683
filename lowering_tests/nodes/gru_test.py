"""aten::gru: gated recurrent layers over a sequence."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _recurrent

OPS = {"aten::gru"}


class SimpleGruModule(torch.nn.Module):
    def __init__(self, **settings):
        super().__init__()
        self.layer = torch.nn.GRU(_recurrent.FEATURES, _recurrent.HIDDEN, **settings)

    def forward(self, x, hidden):
        return self.layer(x, hidden)


class WeightsAsInputsModule(torch.nn.Module):
    def forward(self, x, hidden, input_weight, hidden_weight, input_bias, hidden_bias):
        weights = [input_weight, hidden_weight, input_bias, hidden_bias]
        return torch.gru(x, hidden, weights, True, 1, 0.0, False, False, False)


class TestGru(utils.LoweringTestCase):
    def test_ordinary(self):
        module = SimpleGruModule().eval()
        utils.run_comparison_tests(module, (_recurrent.sequences(), _recurrent.state(module.layer)), OPS)

    @utils.each(_recurrent.SETTINGS)
    def test_settings(self, **settings):
        module = SimpleGruModule(**settings).eval()
        utils.compare_tracing_methods(
            module, _recurrent.sequences(module.layer.batch_first), _recurrent.state(module.layer), fusible_ops=OPS
        )

    def test_training_drops_everything_between_layers(self):
        module = SimpleGruModule(num_layers=2, dropout=1.0).train()
        utils.compare_tracing_methods(module, _recurrent.sequences(), _recurrent.state(module.layer), fusible_ops=OPS)

    @utils.each(_recurrent.SEQUENCES)
    def test_input(self, x):
        module = SimpleGruModule(bidirectional=True).eval()
        utils.compare_tracing_methods(module, x, _recurrent.state(module.layer), fusible_ops=OPS)

    def test_unbatched(self):
        module = SimpleGruModule().eval()
        utils.compare_tracing_methods(
            module, _recurrent.sequences()[:, 0], _recurrent.state(module.layer)[:, 0], fusible_ops=OPS
        )

    def test_weights_as_inputs(self):
        state = _recurrent.state(SimpleGruModule().layer)
        utils.compare_tracing_methods(
            WeightsAsInputsModule(), _recurrent.sequences(), state, *_recurrent.weights(gates=3), fusible_ops=OPS
        )

    def test_rejects_empty_sequence(self):
        state = _recurrent.state(SimpleGruModule().layer)
        utils.compare_tracing_methods_error(
            WeightsAsInputsModule(), _recurrent.sequences()[:0], state, *_recurrent.weights(gates=3), fusible_ops=OPS
        )

    @utils.each(long=(33, 2), wide=(2, 1031))
    def test_sizes(self, steps, batch):
        utils.compare_traced(
            SimpleGruModule().eval(),
            torch.randn(steps, batch, _recurrent.FEATURES),
            torch.randn(1, batch, _recurrent.HIDDEN),
            fusible_ops=OPS,
        )
