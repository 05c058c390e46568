"""The maths of EEG: channels, cutting trials, cleaning and whitening. Nothing here knows a workspace."""
