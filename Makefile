PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: install demo test test-kills test-slurm lint bench lock

install: .venv/installed

.venv/installed: envs/lock.txt pyproject.toml
	test -x .venv/bin/python || $(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --constraint envs/lock.txt --editable '.[dev]'
	touch $@

demo: install
	test -f demo/params.yaml || .venv/bin/simon init demo --demo
	cd demo && snakemake --cores 8 results/intra/sub-01.json results/inter/sub-01.json

test: install
	.venv/bin/pytest --numprocesses 2 --dist loadgroup

test-kills: install
	KILLS=50 .venv/bin/pytest tests/test_kills.py

test-slurm: install
	.venv/bin/pytest -m slurm

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

bench: install
	PYTHONPATH=tests .venv/bin/python benchmarks/run.py $(BENCH)

lock:
	$(PYTHON) -m venv --clear .venv
	.venv/bin/python -m pip install --editable '.[dev]'
	(head -n 1 envs/lock.txt; .venv/bin/python -m pip freeze --exclude-editable) > envs/lock.new
	mv envs/lock.new envs/lock.txt
