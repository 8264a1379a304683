"""The graph form that every stage shares: FX nodes that call aten overloads."""
