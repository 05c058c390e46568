"""The networks that embed EEG."""
