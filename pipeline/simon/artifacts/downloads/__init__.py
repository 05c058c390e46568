"""Fetches the recordings, photographs and weights that are missing."""
