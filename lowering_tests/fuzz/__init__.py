"""Generates graphs of several ops, and searches them for the failures that no single op explains."""
