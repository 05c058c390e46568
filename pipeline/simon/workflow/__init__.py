"""What Snakemake and DVC call."""
