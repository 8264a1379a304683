"""The road from a module and its inputs to a record: capture, lower, judge."""
