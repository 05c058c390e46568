"""Lorentz geometry, the alignment model, its training and retrieval scores."""
