"""Everything that starts from a failure. Each step is an experiment: change the case, ask the engine, and compare."""
