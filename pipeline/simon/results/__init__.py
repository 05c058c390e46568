"""The files under results/: each run's scores, the tables and figures, and the report."""
