"""The model that aligns EEG with images: its geometry, losses, training and retrieval scores."""
