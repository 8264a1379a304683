"""The layers of today's models at their real widths, which `--layers` adds to a run."""
