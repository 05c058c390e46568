"""Writes a small simulated study in THINGS-EEG2's formats, which `things_eeg2` then reads."""
