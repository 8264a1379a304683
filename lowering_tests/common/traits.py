"""The names of what can be unusual about a case. `oracle/traits.py` finds them."""

from collections.abc import Collection, Iterable

from lowering_tests.errors import UsageError, did_you_mean

#: Inputs that many backends do not promise to get right, and that real models seldom have.
EDGES = {
    "non_finite": "a NaN or an infinity goes in, or arises",
    "wide_int": "an integer does not fit in 32 bits",
    "int_overflow": "integer arithmetic wraps around",
    "float64": "it computes in float64",
    "extreme": "a float is very large or very small, or an integer is past 2**24",
    "subnormal": "a float is too small for the normal numbers of its type",
    "empty": "a tensor has no elements",
    "zero_dim": "an input is a 0-d tensor",
    "invalid": "eager rejects the inputs, and so must the backend",
}
MEANINGS = EDGES | {
    "large": "a tensor has more than 4,096 elements, or a dimension of 1,024 or more",
    "int64": "it has an int64 tensor anywhere",
    "weights_as_inputs": "the weight or the bias of a layer is no constant",
    "strided": "an input is not contiguous",
    "writes": "the graph writes to an input or a buffer",
    "random": "it draws random numbers",
    "quantized": "it has quantized tensors",
    "complex": "it has complex tensors",
    "dynamic": "one compile has to serve several shapes",
}


def unusual(traits: Collection[str]) -> set[str]:
    """Those of a case's traits that make its input no ordinary one."""
    # Among thousands of float16s, a few are subnormal by chance.
    return (EDGES.keys() & traits) - ({"subnormal"} if "large" in traits else set())


def trait_names(spellings: Iterable[str]) -> frozenset[str]:
    """In any letter case, with dashes or underscores, and with commas between several."""
    texts = [spellings] if isinstance(spellings, str) else spellings
    names = frozenset(word.strip().lower().replace("-", "_") for text in texts for word in text.split(","))
    for name in sorted(names - MEANINGS.keys()):
        raise UsageError(
            f"there is no trait {name!r}.{did_you_mean(name, MEANINGS)} Choose from: {', '.join(MEANINGS)}"
        )
    return names
