"""The stage that trains a model and scores it."""
