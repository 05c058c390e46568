"""The sampling rate that all trials are brought to. Planning reads it, so it imports nothing."""

RATE = 250  # in Hz
