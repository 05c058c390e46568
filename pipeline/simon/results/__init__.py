"""The files under results/: each run's scores, the tables and figures, and the report.

A table or a figure is an *exhibit*. It starts as an entry of experiments.yaml (experiments.py), whose grid is
planned into runs (grid.py and paper.py). Its kind (kinds/) then draws it, with the help of report/.
"""
