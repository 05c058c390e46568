"""THINGS-EEG2 in its published forms: where the files are, and how they are read."""
