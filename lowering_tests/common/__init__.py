"""What every layer shares: the words for results, ops and traits, the limits, and masked secrets. Needs no torch."""
