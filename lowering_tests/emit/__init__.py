"""A program as Python source: reproducers and node tests."""
