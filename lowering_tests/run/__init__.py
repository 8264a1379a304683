"""The one lifecycle of a run: its session, its records, and its life under pytest."""
