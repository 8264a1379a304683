"""Faults to inject into the Interpreter, and the trial that sees whether the node tests report them."""
