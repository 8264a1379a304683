"""What can be read from records: coverage, differences, and pages. Imports no torch."""
