"""Uses a trained model on new EEG and new images."""
