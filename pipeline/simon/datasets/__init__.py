"""Each source of EEG and images, behind the interfaces in `dataset.py` and `subject.py`."""
