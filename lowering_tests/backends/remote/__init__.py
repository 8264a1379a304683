"""Compile here, and run on another machine."""
