"""Epoching, whitening and channel groups."""
