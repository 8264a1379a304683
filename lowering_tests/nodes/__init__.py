"""One test file per op."""
