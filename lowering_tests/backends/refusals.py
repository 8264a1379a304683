"""Tells a vendor's "not supported" from its other exceptions."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from lowering_tests.backends.lost import BackendLost
from lowering_tests.errors import Unsupported, summarize

_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
_REFUSALS = (
    # Python words some of its own TypeErrors in these ways.
    "unsupported(?! operand type| format string)",
    r"(?<!object does )(not|n't) (currently |yet |be )?support(?!ed between instances)",
    "not[ _]?(yet )?implemented",
    r"only support|support(s|ed)? only|only .* supported",
)


@contextmanager
def refusals_as_unsupported(patterns: Sequence[str] = ()) -> Iterator[None]:
    """`patterns` are the vendor's own words, beside the usual ones."""
    try:
        yield
    except (Unsupported, BackendLost):
        raise
    except Exception as error:
        refusal = re.compile("|".join((*_REFUSALS, *patterns)), re.IGNORECASE)
        causes = list(_chain(error))[::-1]
        for cause in causes:
            text = _COLOUR_CODE.sub("", f"{type(cause).__name__}: {cause}")
            if lines := [line.strip() for line in text.splitlines() if refusal.search(line)]:
                raise Unsupported(summarize(Unsupported(" ".join(lines))).partition(": ")[2]) from error
        raise causes[0] from None  # the exporters bury the reason under pages of general advice


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__
