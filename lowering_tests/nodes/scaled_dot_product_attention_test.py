"""aten::scaled_dot_product_attention: softmax(scale * query @ key.T + mask) @ value."""

import torch
import torch.nn.functional as F

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _sizes, _spaces

OPS = {"aten::scaled_dot_product_attention"}


class SimpleScaledDotProductAttentionModule(torch.nn.Module):
    def __init__(self, dropout_p=0.0, is_causal=False, scale=None, enable_gqa=False):
        super().__init__()
        self.dropout_p, self.is_causal, self.scale = dropout_p, is_causal, scale
        self.enable_gqa = enable_gqa

    def forward(self, query, key, value, mask: torch.Tensor | None = None):
        return F.scaled_dot_product_attention(
            query, key, value, mask, self.dropout_p, self.is_causal, scale=self.scale, enable_gqa=self.enable_gqa
        )


def heads(queries=5, keys=7):
    return torch.randn(2, 4, queries, 8), torch.randn(2, 4, keys, 8), torch.randn(2, 4, keys, 8)


class TestScaledDotProductAttention(utils.LoweringTestCase):
    scan_heads = scan.Scan(
        SimpleScaledDotProductAttentionModule,
        OPS,
        enable_gqa=[False, True],
        key=scan.tensor([(_spaces.SIZE,) * 4, (_spaces.SIZE,) * 3], layout=scan.LAYOUTS),
        value=lambda key: scan.tensor((*key.shape[:-1], [key.shape[-1], _spaces.SIZE])),
        query=lambda key, enable_gqa: scan.tensor(
            (*key.shape[:-3], key.shape[-3] * (1 + enable_gqa), _spaces.SIZE, key.shape[-1])
        ),
        is_causal=[False, False, True],
        mask=lambda query, key, is_causal: (
            None if is_causal else [None, *_spaces.masks(*query.shape[:-1], key.shape[-2])]
        ),
        scale=[None, 1.0, 0.3, -0.5],
        # Eager's fused kernel scales after masking, and turns -inf into +inf.
        valid=lambda is_causal, scale: not (is_causal and scale == -0.5),
    )

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleScaledDotProductAttentionModule(), heads(), OPS)

    @utils.each(
        causal={"is_causal": True},
        scale={"scale": 0.9},
        negative_scale={"scale": -0.4},
        causal_with_scale={"is_causal": True, "scale": 1.0},
        everything_dropped={"dropout_p": 1.0},
    )
    def test_settings(self, **settings):
        utils.compare_tracing_methods(SimpleScaledDotProductAttentionModule(**settings), *heads(), fusible_ops=OPS)

    @utils.each(square=(6, 6), more_queries=(7, 3), one_query=(1, 7))
    def test_causal_mask_starts_at_top_left(self, queries, keys):
        utils.compare_tracing_methods(
            SimpleScaledDotProductAttentionModule(is_causal=True), *heads(queries, keys), fusible_ops=OPS
        )

    @utils.each(
        boolean=lambda: inputs.booleans(2, 4, 5, 7).index_fill(-1, torch.tensor(3), True),
        padding=lambda: torch.arange(7) < torch.tensor([4, 6]).view(2, 1, 1, 1),
        added=lambda: torch.randn(5, 7),
        added_infinity=lambda: torch.randn(4, 5, 7).masked_fill(torch.ones(5, 7).triu(2).bool(), -inputs.INF),
        hides_every_key=lambda: torch.ones(5, 7).tril(-1).bool(),
    )
    def test_mask(self, mask):
        utils.compare_tracing_methods(SimpleScaledDotProductAttentionModule(), *heads(), mask, fusible_ops=OPS)

    def test_mask_hides_a_huge_score(self):
        query, key, value = heads()
        key[..., -1, :] *= 1e12
        utils.compare_tracing_methods(
            SimpleScaledDotProductAttentionModule(),
            query,
            key,
            value,
            (torch.arange(7) < 6).expand(5, 7),
            fusible_ops=OPS,
        )

    @utils.each(
        no_heads=((3, 5, 8), (3, 7, 8), (3, 7, 8)),
        wider_values=((2, 3, 5, 4), (2, 3, 7, 4), (2, 3, 7, 9)),
        keys_broadcast=((2, 3, 5, 8), (2, 1, 7, 8), (2, 1, 7, 8)),
        tails=((1, 2, 35, 19), (1, 2, inputs.TAIL, 19), (1, 2, inputs.TAIL, 19)),
        empty_batch=((0, 3, 5, 8), (0, 3, 7, 8), (0, 3, 7, 8)),
    )
    def test_shapes(self, *shapes):
        utils.compare_tracing_methods(
            SimpleScaledDotProductAttentionModule(), *map(torch.randn, shapes), fusible_ops=OPS
        )

    def test_grouped_queries(self):
        query, key, value = heads()
        utils.compare_tracing_methods(
            SimpleScaledDotProductAttentionModule(enable_gqa=True), query, key[:, :2], value[:, :2], fusible_ops=OPS
        )

    def test_heads_stored_after_positions(self):
        utils.compare_tracing_methods(
            SimpleScaledDotProductAttentionModule(),
            *(torch.randn(2, 5, 4, 8).transpose(1, 2) for _ in range(3)),
            fusible_ops=OPS,
        )

    def test_scores_past_the_range_of_exp(self):
        query, key, value = heads()
        utils.compare_tracing_methods(
            SimpleScaledDotProductAttentionModule(), query + 8, key + 8, value, fusible_ops=OPS
        )

    @utils.each(nan=inputs.NAN, infinity=inputs.INF)
    def test_value(self, special):
        query, key, value = heads()
        utils.compare_tracing_methods(
            SimpleScaledDotProductAttentionModule(), query, key, inputs.planted(special, *value.shape), fusible_ops=OPS
        )

    def test_nan_key(self):
        query, key, value = heads()
        utils.compare_tracing_methods(
            SimpleScaledDotProductAttentionModule(),
            query,
            inputs.planted(inputs.NAN, *key.shape),
            value,
            fusible_ops=OPS,
        )

    @utils.each(
        features_differ=((2, 4, 5, 8), (2, 4, 7, 6), (2, 4, 7, 8)),
        fewer_heads_without_gqa=((2, 4, 5, 8), (2, 2, 7, 8), (2, 2, 7, 8)),
    )
    def test_rejects(self, *shapes):
        utils.compare_tracing_methods_error(
            SimpleScaledDotProductAttentionModule(), *map(torch.randn, shapes), fusible_ops=OPS
        )

    def test_dynamic_shapes(self):
        shapes = [
            utils.Shapes(min=(1, 4, 2, 8), max=(3, 4, 11, 8)),
            utils.Shapes(min=(1, 4, 2, 8), max=(3, 4, 11, 8)),
            utils.Shapes(min=(1, 4, 2, 8), max=(3, 4, 11, 8)),
        ]
        utils.compare_tracing_methods(
            SimpleScaledDotProductAttentionModule(is_causal=True),
            torch.randn(2, 4, 5, 8),
            torch.randn(2, 4, 5, 8),
            torch.randn(2, 4, 5, 8),
            fusible_ops=OPS,
            dynamic_shapes=shapes,
        )

    @utils.each(_sizes.ATTENTION)
    def test_sizes(self, query, key, value):
        utils.compare_traced(SimpleScaledDotProductAttentionModule(), query, key, value, fusible_ops=OPS)

    @utils.each(
        inputs.only(_sizes.ATTENTION, "1031_queries_and_1033_keys", "whole_tiles", "tiles_less_one", "tiles_and_one")
    )
    def test_causal_sizes(self, query, key, value):
        utils.compare_traced(SimpleScaledDotProductAttentionModule(is_causal=True), query, key, value, fusible_ops=OPS)

    @utils.each(inputs.only(_sizes.ATTENTION, "1031_keys", "whole_tiles", "tiles_and_one"))
    def test_only_the_last_keys_are_unmasked(self, query, key, value):
        mask = (torch.arange(key.shape[2]) >= key.shape[2] - 3).repeat(query.shape[2], 1)
        utils.compare_traced(SimpleScaledDotProductAttentionModule(), query, key, value, mask, fusible_ops=OPS)

    @utils.each(inputs.only(_sizes.ATTENTION, *_sizes.FAST_PATHS))
    def test_sizes_with_scale_and_shared_heads(self, query, key, value):
        module = SimpleScaledDotProductAttentionModule(scale=0.05, enable_gqa=True)
        utils.compare_traced(module, torch.cat([query, -query], 1), key, value, fusible_ops=OPS)
