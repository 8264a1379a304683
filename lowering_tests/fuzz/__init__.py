"""Generates graphs of several ops, and hunts for the failures that no single op explains."""
