"""Quantized modules as Glow's node tests build them, and the quantized kernels that no node file reaches."""

import pytest
import torch
import torch.nn.functional as F
from torch.ao import quantization
from torch.ao.nn import intrinsic
from torch.nn import quantized as nnq

from lowering_tests import utils
from lowering_tests.nodes import _quantized

pytestmark = [_quantized.QUIET, pytest.mark.filterwarnings("ignore:Please use quant_min")]
ops = torch.ops.quantized


def between_floats(*layers):
    return torch.nn.Sequential(nnq.Quantize(1 / 32, 64, torch.quint8), *layers, nnq.DeQuantize())


def converted(x, *layers, fuse=None, qconfig=quantization.default_qconfig):
    model = torch.nn.Sequential(*layers).eval()
    model = quantization.QuantWrapper(quantization.fuse_modules(model, fuse) if fuse else model)
    model.qconfig = qconfig
    quantization.prepare(model, inplace=True)(x)
    return quantization.convert(model)


class Call(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


class TestModules(utils.TorchGlowTestCase):
    @utils.each(lowered=None, blocklisted=["aten::quantize_per_tensor", "aten::dequantize"])
    def test_quantize_modules_made_in_forward(self, blocklist):
        class Add(torch.nn.Module):
            def forward(self, a, b):
                quantize = nnq.Quantize(scale=1 / 128, zero_point=5, dtype=torch.quint8)
                return nnq.DeQuantize()(ops.add(quantize(a), quantize(b), scale=0.05, zero_point=3))

        fused = {"quantized::add", *([] if blocklist else _quantized.ENDS)}
        tensors = torch.rand(5, 5), torch.rand(5, 5)
        utils.compare_tracing_methods(Add(), *tensors, fusible_ops=fused, fusion_blocklist=blocklist, skip_to_glow=True)

    @utils.each(
        conv2d=lambda: ("conv2d", [torch.nn.Conv2d(4, 4, 3, groups=2)], None),
        conv2d_relu=lambda: (
            "conv2d_relu",
            [torch.nn.Conv2d(4, 3, 2), torch.nn.BatchNorm2d(3), torch.nn.ReLU()],
            ["0", "1", "2"],
        ),
        conv1d=lambda: ("conv1d", [torch.nn.Flatten(2), torch.nn.Conv1d(4, 3, 3, 2, 1)], None),
        conv3d=lambda: ("conv3d", [torch.nn.Unflatten(3, (2, 3)), torch.nn.Conv3d(4, 3, 2)], None),
        conv_transpose2d=lambda: ("conv_transpose2d", [torch.nn.ConvTranspose2d(4, 6, 3, 2, 1, 1)], None),
        linear=lambda: ("linear", [torch.nn.Linear(6, 5)], None),
        linear_relu=lambda: ("linear_relu", [torch.nn.Linear(6, 5), torch.nn.ReLU()], ["0", "1"]),
        batch_norm2d=lambda: ("batch_norm2d", [torch.nn.BatchNorm2d(4)], None),
        batch_norm2d_relu=lambda: (
            "batch_norm2d_relu",
            [intrinsic.BNReLU2d(torch.nn.BatchNorm2d(4), torch.nn.ReLU())],
            None,
        ),
        layer_norm=lambda: ("layer_norm", [torch.nn.LayerNorm(6)], None),
        group_norm=lambda: ("group_norm", [torch.nn.GroupNorm(2, 4)], None),
        instance_norm=lambda: ("instance_norm", [torch.nn.InstanceNorm2d(4, affine=True)], None),
        leaky_relu=lambda: ("leaky_relu", [torch.nn.LeakyReLU(0.3)], None),
        hardswish=lambda: ("hardswish", [torch.nn.Hardswish()], None),
        elu=lambda: ("elu", [torch.nn.ELU(0.7)], None),
    )
    def test_prepare_and_convert(self, op, layers, fuse):
        x = torch.randn(2, 4, 5, 6)
        utils.compare_tracing_methods(converted(x, *layers, fuse=fuse), x, fusible_ops={f"quantized::{op}"})

    def test_per_channel_configuration_in_both_precisions(self):
        x = torch.randn(2, 3, 5, 5)
        model = converted(x, torch.nn.Conv2d(3, 4, 3), qconfig=quantization.get_default_qconfig("fbgemm"))
        utils.run_comparison_tests(model, x, {"quantized::conv2d", *_quantized.ENDS})
        utils.compare_tracing_methods(model, x, fusible_ops={"quantized::conv2d"}, fp16=True)

    def test_weights_set_by_hand(self):
        linear = nnq.Linear(5, 3)
        linear.set_weight_bias(_quantized.weight(3, 5), torch.randn(3))
        linear.scale, linear.zero_point = 0.02, 100
        model, x = between_floats(linear), torch.randn(4, 5)
        utils.compare_tracing_methods(model, x, fusible_ops={"quantized::linear"}, scripted=True)

    @utils.each(linear_dynamic=("linear_dynamic", torch.qint8), fp16=("linear_dynamic_fp16", torch.float16))
    def test_quantize_dynamic(self, op, dtype):
        model = quantization.quantize_dynamic(torch.nn.Sequential(torch.nn.Linear(6, 4)), dtype=dtype)
        assert isinstance(model[0], nnq.dynamic.Linear)
        utils.compare_tracing_methods(model, torch.randn(3, 6), fusible_ops={f"quantized::{op}"})

    @utils.each(
        byte=("byte", quantization.float_qparams_weight_only_qconfig),
        half_byte=("4bit", quantization.float_qparams_weight_only_qconfig_4bit),
    )
    def test_embedding_modules(self, width, qconfig):
        bag = torch.nn.EmbeddingBag(10, 8, mode="sum", include_last_offset=True)
        bag.qconfig = qconfig
        bag = nnq.EmbeddingBag.from_float(bag)
        table = nnq.Embedding(10, 8, dtype=bag.weight().dtype)
        table.set_weight(bag.weight())
        indices, offsets = torch.tensor([3, 9, 0, 3]), torch.tensor([0, 1, 4])
        utils.compare_tracing_methods(bag, indices, offsets)
        utils.compare_tracing_methods(table, indices, fusible_ops={f"quantized::embedding_{width}"})

    @utils.each(byte="byte", half_byte="4bit")
    def test_table_packed_in_forward(self, width):
        pack, look_up = (getattr(ops, f"embedding_bag_{width}_{step}") for step in ("prepack", "rowwise_offsets"))
        utils.compare_tracing_methods(
            lambda table, *bags: look_up(pack(table), *bags), torch.randn(10, 8), *_quantized.bags()
        )

    @utils.each(
        linear=lambda: (nnq.functional.linear, (3, 6)),
        conv1d=lambda: (nnq.functional.conv1d, (3, 5, 2)),
        conv2d=lambda: (nnq.functional.conv2d, (3, 4, 2, 2)),
    )
    def test_weights_packed_in_forward(self, layer, shape):
        def forward(x, weight, bias):
            x = torch.quantize_per_tensor(x, 1 / 16, 64, torch.quint8)
            weight = torch.quantize_per_tensor(weight, 1 / 32, 0, torch.qint8)
            return layer(x, weight, bias, scale=0.1, zero_point=120).dequantize()

        x = torch.randn(4, 5, 6) if len(shape) < 4 else torch.randn(2, 4, 5, 6)
        utils.compare_tracing_methods(forward, x, torch.rand(shape) - 0.5, torch.randn(3))


class TestKernels(utils.LoweringTestCase):
    @utils.each(
        views=lambda: lambda q: q.permute(0, 2, 3, 1).reshape(2, -1)[:, 1::2].unsqueeze(0).chunk(2, 1)[1].clone(),
        view_by_size=lambda: lambda q: q.contiguous().view(q.size(0), -1),
        write_through_view=lambda: lambda q: (q[0].relu_(), q)[1],
        cat=lambda: lambda q: torch.cat([q, q], 1),
        cat_relu=lambda: lambda q: ops.cat_relu([q, q], 1, 0.05, 30),
        mul_relu=lambda: lambda q: ops.mul_relu(q, q.flip(0), 0.05, 30),
        add_scalar=lambda: lambda q: nnq.QFunctional().add_scalar(q, 1.5),
        matmul=lambda: lambda q: ops.matmul(q, q.transpose(2, 3), 0.2, 100),
        softmax=lambda: lambda q: ops.softmax(q, 1, 1 / 256, 0),
        nearest=lambda: torch.nn.Upsample(scale_factor=2),
        bilinear=lambda: torch.nn.Upsample((7, 9), mode="bilinear"),
        adaptive_avg_pool=lambda: torch.nn.AdaptiveAvgPool2d((2, 4)),
        mean=lambda: lambda q: q.mean((2, 3)),
        pad=lambda: torch.nn.ConstantPad2d(1, 0.5),
        sigmoid=lambda: torch.sigmoid,
        hardsigmoid=lambda: torch.nn.Hardsigmoid(),
        tanh=lambda: torch.tanh,
        hardtanh=lambda: torch.nn.Hardtanh(-0.5, 1),
        relu6=lambda: nnq.ReLU6(),
        gelu=lambda: F.gelu,
        dropout=lambda: torch.nn.Dropout().eval(),
    )
    def test_op(self, function):
        utils.run_comparison_tests(
            between_floats(Call(function)), torch.randn(2, 3, 5, 6) * 2, None, skip_fp32_vs_fp16=True
        )
