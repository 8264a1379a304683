"""Traces a call that eager rejects. The tracer needs a result, so this records the ops up to the one that raises."""

import torch
from torch.fx import Node

from lowering_tests.capture.subject import Subject
from lowering_tests.errors import CaptureError, summarize
from lowering_tests.graph.builder import ProgramBuilder
from lowering_tests.graph.program import Program
from lowering_tests.graph.recording import Recorder


def first_result(builder: ProgramBuilder, node: Node) -> Node:
    """A tensor that a call would return, had it not raised."""
    results = node.target._schema.returns  # type: ignore[union-attr]
    several = len(results) > 1 or isinstance(results[0].type, torch.ListType)
    return builder.item(node, 0) if several else node


def trace_until_rejected(subject: Subject) -> Program:
    # In inference mode composite ops reach the recorder whole, under the names that the user wrote.
    with torch.inference_mode():
        scratch = subject.copy()
        recorder = Recorder(scratch.tensors)
        try:
            with recorder:
                scratch.call()
        except Exception as error:
            if recorder.current is None:
                raise CaptureError(f"the call is rejected before it reaches an op: {summarize(error, 200)}") from error
    if recorder.current is None:
        raise CaptureError("the traced call raised nothing")
    return recorder.builder.finish([first_result(recorder.builder, recorder.current)])
