"""The data sets: where their files are, and how their trials are read.

Each source has a folder or a module: `things_eeg2/`, `lab/` for a lab's own study, and `demo/`, which writes
a simulated one. `dataset.py` and `subject.py` are the interfaces that they fill in, and `registry.py` lists
them. A new data set starts from `folders.py`. `common/` has the tools that they share.
"""
