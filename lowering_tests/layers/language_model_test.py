"""The layers of a decoder. The widths are those of Llama 3 8B, unless a test names another model."""

import torch
import torch.nn.functional as F

from lowering_tests import utils
from lowering_tests.layers._types import TYPES, compare

OPS = {"aten::linear", "aten::scaled_dot_product_attention"}
HIDDEN, INNER, VOCABULARY = 4096, 14_336, 128_256
HEADS, SHARED_HEADS, HEAD = 32, 8, 128


class WrittenOutNorm(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(HIDDEN))

    def forward(self, x, residual):
        x = x + residual
        wide = x.float()
        return self.weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-5)).to(x.dtype), x


class Rotary(torch.nn.Module):
    def forward(self, x, positions):
        frequencies = 500_000.0 ** (torch.arange(0, HEAD, 2, dtype=torch.float32) / -HEAD)
        angles = positions.float().unsqueeze(-1) * frequencies
        angles = torch.cat([angles, angles], -1)
        turned = torch.cat([-x[..., HEAD // 2 :], x[..., : HEAD // 2]], -1)
        return x * angles.cos().to(x.dtype) + turned * angles.sin().to(x.dtype)


class GatedFeedForward(torch.nn.Module):
    def __init__(self, hidden, inner):
        super().__init__()
        self.gate, self.up = (torch.nn.Linear(hidden, inner, bias=False) for _ in range(2))
        self.down = torch.nn.Linear(inner, hidden, bias=False)

    def forward(self, x):
        return self.down(F.silu(self.gate(x)) * self.up(x))


def route(scores):
    weights, experts = scores.float().softmax(-1).topk(8)
    return (weights / weights.sum(-1, keepdim=True)).to(scores.dtype), experts


def gather_from_experts(x, tokens, results, weights):
    return x.index_add(0, tokens, results * weights)


def attention(query, key, value, mask=None, is_causal=False):
    return F.scaled_dot_product_attention(query, key, value, mask, is_causal=is_causal, enable_gqa=True)


def written_out_attention(query, key, value, mask):
    key, value = (each.repeat_interleave(HEADS // SHARED_HEADS, 1) for each in (key, value))
    scores = query @ key.transpose(2, 3) * HEAD**-0.5 + mask
    return scores.softmax(-1, dtype=torch.float32).to(query.dtype) @ value


def heads(queries, keys):
    query, key = torch.randn(1, HEADS, queries, HEAD), torch.randn(1, SHARED_HEADS, keys, HEAD)
    return query, key, torch.randn_like(key)


def activations(tokens, width=HIDDEN):
    """A few channels of a trained model are far larger than the rest."""
    x = torch.randn(1, tokens, width)
    x[..., [width // 3, width - 1]] *= 40
    return x


class TestLanguageModel(utils.LoweringTestCase):
    @utils.each(TYPES)
    def test_embedding_of_qwen_0_5b(self, dtype):
        tokens = torch.cat([torch.randint(151_936, (127,)), torch.tensor([151_935])])
        compare(dtype, torch.nn.Embedding(151_936, 896), tokens[None], ops={"aten::embedding"})

    @utils.each(TYPES)
    def test_projection_in_prefill(self, dtype):
        compare(dtype, torch.nn.Linear(HIDDEN, SHARED_HEADS * HEAD, False), activations(130), ops={"aten::linear"})

    @utils.each(TYPES)
    def test_projection_in_decode(self, dtype):
        compare(dtype, torch.nn.Linear(HIDDEN, HIDDEN, False), activations(1), ops={"aten::linear"})

    @utils.each(TYPES)
    def test_down_projection(self, dtype):
        compare(dtype, torch.nn.Linear(INNER, HIDDEN, False), activations(3, INNER), ops={"aten::linear"})

    @utils.each(TYPES)
    def test_head_of_qwen_0_5b(self, dtype):
        compare(dtype, torch.nn.Linear(896, 151_936, False), activations(1, 896), ops={"aten::linear"})

    @utils.each(TYPES)
    def test_rms_norm(self, dtype):
        compare(dtype, torch.nn.RMSNorm(HIDDEN, 1e-5), activations(130), ops={"aten::rms_norm"})

    @utils.each(TYPES)
    def test_written_out_norm_with_residual(self, dtype):
        compare(dtype, WrittenOutNorm(), activations(130), activations(130), ops={"aten::mean", "aten::rsqrt"})

    @utils.each(TYPES)
    def test_rotary_embedding(self, dtype):
        positions = torch.cat([torch.arange(64), torch.arange(8128, 8192)])
        compare(dtype, Rotary(), torch.randn(1, HEADS, 128, HEAD), positions, ops={"aten::cos", "aten::sin"})

    @utils.each(TYPES)
    def test_gated_silu(self, dtype):
        gate, up = activations(33, INNER), activations(33, INNER)
        compare(dtype, lambda gate, up: F.silu(gate) * up, gate, up, ops={"aten::silu", "aten::mul"})

    @utils.each(TYPES)
    def test_gated_gelu_of_one_projection(self, dtype):
        def gated(both):
            gate, up = both.chunk(2, -1)
            return F.gelu(gate, approximate="tanh") * up

        compare(dtype, gated, activations(33, 2 * INNER), ops={"aten::gelu", "aten::mul"})

    @utils.each(TYPES)
    def test_feed_forward_of_qwen_0_5b(self, dtype):
        compare(dtype, GatedFeedForward(896, 4864), torch.randn(1, 17, 896), ops={"aten::linear", "aten::silu"})

    @utils.each(TYPES)
    def test_routing_to_8_of_128_experts(self, dtype):
        # Distinct in every type, so that the experts are decided.
        scores = (torch.rand(130, 128).argsort() - 64) / 16
        compare(dtype, route, scores, ops={"aten::softmax", "aten::topk"})

    @utils.each(TYPES)
    def test_gathering_from_an_expert(self, dtype):
        tensors = torch.randn(130, HIDDEN), torch.randperm(130)[:37], torch.randn(37, HIDDEN), torch.rand(37, 1)
        compare(dtype, gather_from_experts, *tensors, ops={"aten::index_add"})

    @utils.each(TYPES)
    def test_attention_in_prefill(self, dtype):
        compare(
            dtype,
            lambda query, key, value: attention(query, key, value, is_causal=True),
            *heads(260, 260),
            ops={"aten::scaled_dot_product_attention"},
        )

    @utils.each(TYPES)
    def test_attention_in_decode(self, dtype):
        filled = (torch.arange(4096) < 4001).view(1, 1, 1, -1)
        compare(dtype, attention, *heads(1, 4096), filled, ops={"aten::scaled_dot_product_attention"})

    @utils.each(TYPES)
    def test_written_out_attention_in_decode(self, dtype):
        mask = torch.zeros(1, 1, 1, 1100).index_fill(3, torch.arange(1031, 1100), -torch.inf)
        compare(dtype, written_out_attention, *heads(1, 1100), mask, ops={"aten::matmul", "aten::softmax"})

    @utils.each(TYPES)
    def test_writing_to_the_cache(self, dtype):
        _, cache, _ = heads(1, 4096)
        compare(
            dtype,
            lambda cache, position, key: cache.index_copy_(2, position, key) * 1,
            *(cache, torch.tensor([4001]), torch.randn(1, SHARED_HEADS, 1, HEAD)),
            ops={"aten::index_copy"},
        )

    @utils.each(TYPES)
    def test_sampling_from_the_vocabulary(self, dtype):
        def choices(logits):
            return *logits.topk(50), logits.argmax(-1), logits.log_softmax(-1)

        logits = torch.randn(4, VOCABULARY) * 3
        logits[0, -1] = 20
        compare(dtype, choices, logits, ops={"aten::topk", "aten::argmax", "aten::log_softmax"})
