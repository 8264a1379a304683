"""Cases past 2**31 elements, which `--huge` adds to a run."""
