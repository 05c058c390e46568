"""A small simulated study in the real file formats."""
