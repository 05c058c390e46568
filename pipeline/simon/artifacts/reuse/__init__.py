"""Lets an artifact copy each image's row from a finished artifact that has it, which is called a donor.

There is no store besides the artifacts. Only `copying.py` needs NumPy, so planning can use the rest.
"""
