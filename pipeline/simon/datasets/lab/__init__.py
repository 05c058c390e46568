"""A lab's own study, from a table of events or from BIDS."""
