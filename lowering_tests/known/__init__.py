"""The known-failures file: reading it, applying it, and updating it. Imports no torch."""
