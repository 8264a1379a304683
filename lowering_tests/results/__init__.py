"""Records, and everything that reads them. Imports no torch until a reproducer is written."""
