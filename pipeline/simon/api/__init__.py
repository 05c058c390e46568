"""What users call from Python: `simon.open` and `simon.Decoder`."""
