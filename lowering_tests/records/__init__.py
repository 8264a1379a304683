"""The stored format: records, and the run folders that hold them."""
