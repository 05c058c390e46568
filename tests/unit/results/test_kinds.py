"""What holds for every kind of table or figure."""

import subprocess
import sys

from simon.results.experiments import read_experiments


def test_no_kind_imports_a_slow_library_before_it_draws():
    code = """
import sys
from simon.results.kinds import find_kind, kind_names
for name in kind_names():
    find_kind(name)
print(sorted({"matplotlib", "numpy", "pandas", "torch"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_the_kind_decides_the_files_and_like_passes_on_no_special_place():
    experiments = read_experiments({"board": {"like": "leaderboard"}, "mine": {"like": "verdicts"}})
    files = {name: experiment.files(name) for name, experiment in experiments.items()}
    assert files["leaderboard"] == ["results/leaderboard.csv", "results/leaderboard.tex"]
    assert files["board"] == ["results/paper/board.csv", "results/paper/board.tex"]
    assert files["figure-5"] == [f"results/paper/figure-5.{suffix}" for suffix in ("csv", "png", "pdf")]
    assert experiments["verdicts"].lab_only
    assert not experiments["mine"].lab_only
