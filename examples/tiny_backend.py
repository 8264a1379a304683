"""A whole backend: three ops on NumPy."""

import numpy as np
import torch

import lowering_tests

aten = torch.ops.aten
KERNELS = {aten.sin.default: np.sin, aten.tanh.default: np.tanh, aten.relu.default: lambda x: np.fmax(x, 0)}


class TinyBackend(lowering_tests.Backend):
    name = "tiny"

    def supports(self, node):
        return node.target in KERNELS

    def compile(self, graph, example_inputs):
        def run(*inputs):
            values = dict(zip(graph.graph.find_nodes(op="placeholder"), (x.numpy() for x in inputs), strict=True))
            for node in graph.graph.nodes:
                if node.op == "call_function":
                    values[node] = np.asarray(KERNELS[node.target](values[node.args[0]]))
            return tuple(torch.from_numpy(values[node]) for node in graph.graph.output_node().args[0])

        return run
