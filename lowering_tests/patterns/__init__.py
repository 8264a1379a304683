"""Tests of several ops that backends fuse."""
