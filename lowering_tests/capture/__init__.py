"""Trace, script and export, each to the same kind of FX graph."""

import contextlib
import warnings
from collections.abc import Callable, Iterator, Sequence

import torch

from lowering_tests.capture.one_run import recorded, uses_transforms
from lowering_tests.capture.subject import Subject
from lowering_tests.errors import CaptureError, is_python_error, summarize
from lowering_tests.graph.program import Program

__all__ = ["Subject", "capture", "unavailable"]


def unavailable(method: str) -> str | None:
    """Why this Python and torch cannot capture that way at all, if they cannot."""
    if method == "export":
        return None
    from lowering_tests.capture import torchscript

    return torchscript.unavailable(method)


def capture(
    subject: Subject,
    method: str,
    *,
    dynamic: Sequence[set[int]] = (),
    rejected: bool = False,
    check_trace: bool = False,
) -> Program:
    """Captures `subject`, which is left unchanged, or raises `CaptureError`. Any other exception is a bug of ours.

    `dynamic` holds, for each tensor input, the dimensions whose size must stay open. With `rejected`, eager raises
    on these inputs, and the graph ends at the op that does.
    """
    with warnings.catch_warnings(), torch.no_grad():
        # TorchScript warns that it is deprecated on every call, and the tracer about every `.item()`.
        warnings.simplefilter("ignore")
        if method == "export":
            from lowering_tests.capture.export import exported_program, from_exported

            with _refusals():
                exported = exported_program(subject, dynamic)
            return from_exported(exported)
        if method == "trace" and rejected:
            from lowering_tests.capture.rejected import trace_until_rejected

            return trace_until_rejected(subject)
        from lowering_tests.capture import torchscript

        try:
            with _refusals():
                is_script = method == "script"
                scripted = torchscript.script(subject) if is_script else torchscript.trace(subject, check_trace)
                scripted.inlined_graph  # noqa: B018 (a module with several `forward`s has none)
        except CaptureError:
            with _refusals():
                if method == "trace" and not any(dynamic) and uses_transforms(subject):
                    return recorded(subject)
            raise
        # The conversion runs the graph's ops, which may refuse too.
        with _refusals(but_for=is_python_error):
            return torchscript.to_program(scripted, subject, keep_sizes=any(dynamic), rejected=rejected)


@contextlib.contextmanager
def _refusals(but_for: Callable[[Exception], bool] = lambda error: False) -> Iterator[None]:
    """Takes an exception to mean that PyTorch cannot capture the module."""
    try:
        yield
    except Exception as error:
        if isinstance(error, CaptureError) or but_for(error):
            raise
        raise CaptureError(summarize(error, 400)) from error
