"""The networks that embed images and captions."""
