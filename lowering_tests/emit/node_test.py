"""Cases as node tests, which anybody can run and keep."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence

from lowering_tests.engine.request import Request
from lowering_tests.graph.source import indented, preamble
from lowering_tests.records.wording import printable


def test_method(
    name: str,
    setup: Sequence[str],
    inputs: Mapping[str, str | None],
    request: Request,
    more_options: Sequence[str] = (),
    comment: str = "",
) -> str:
    """The lines of `setup` make `module`. `inputs` gives the source of each argument that they do not make."""
    # A comment may quote a user's names, which must stay inside it.
    lines = [f"# {line}" for line in textwrap.wrap(" ".join(printable(comment).split()), 108)]
    lines += [*setup, *(f"{variable} = {source}" for variable, source in inputs.items() if source)]
    lines.append(f"utils.compare_tracing_methods({', '.join(['module', *inputs, *_options(request), *more_options])})")
    return f"def test_{name}(self):\n{indented(lines)}\n"


def test_file(title: str, methods: Sequence[str], definitions: Sequence[str] = (), imports: Sequence[str] = ()) -> str:
    """`definitions` stand between the imports and the class `Test<title>`."""
    body = "\n\n\n".join([*definitions, f"class Test{title}(utils.LoweringTestCase):\n{indented(methods)}"])
    return preamble(body, ["", "from lowering_tests import utils", *imports]) + body


def _options(request: Request) -> Iterator[str]:
    def ops(names: Sequence[str]) -> str:
        return "{" + ", ".join(map(repr, names)) + "}" if names else "()"

    if request.fusible_ops:
        yield f"fusible_ops={ops(request.fusible_ops)}"
    if request.blocklist:
        yield f"fusion_blocklist={ops(request.blocklist)}"
    if request.expected_groups is not None:
        yield f"expected_groups={request.expected_groups}"
    if request.eager_ops is not None:
        yield f"eager_ops={ops(request.eager_ops)}"
    if request.gradients:
        yield "gradients=True"
