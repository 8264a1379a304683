"""The backend and the model that the stored files were made with."""

import torch

from lowering_tests.backends.interpreter import Interpreter


class Wrong(Interpreter):
    """Adds 1 to the result of every graph with a `tanh` or an `add`."""

    def compile(self, graph, example_inputs):
        run = super().compile(graph, example_inputs)
        if not any(word in str(node.target) for node in graph.graph.nodes for word in ("tanh", "add.")):
            return run
        return lambda *inputs: [torch.from_numpy(output.numpy() + 1) for output in run(*inputs)]


def model():
    return torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.Tanh()).eval(), (torch.randn(2, 3),)
