"""From a Case to a Result. Node tests, scans and models all go through it."""
