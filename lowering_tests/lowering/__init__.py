"""Partitions a program, runs it on a backend, and gathers evidence of where each op ran."""
