PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)

# Stops with the advice $(2), unless envs/lock.txt can be installed with the interpreter $(1).
define require_python
@version="$$($(1) --version 2>&1)"; \
case "$$version" in \
  "Python 3.11."* | "Python 3.12."* | "Python 3.13."*) ;; \
  *) echo "SIMON needs Python 3.11 to 3.13, and $(1) says: $$version. $(2)" >&2; exit 1 ;; \
esac
endef
CHOOSE_PYTHON = Name another, as in: make install PYTHON=python3.13

.PHONY: install demo generate test test-quick test-kills test-slurm lint bench compare gpu-wheels check-gpu lock

install: .venv/installed

.venv/pyvenv.cfg:
	$(call require_python,$(PYTHON),$(CHOOSE_PYTHON))
	$(PYTHON) -m venv .venv

.venv/installed: envs/lock.txt pyproject.toml | .venv/pyvenv.cfg
	$(call require_python,.venv/bin/python,Delete .venv. $(CHOOSE_PYTHON))
	.venv/bin/python -m pip install --constraint envs/lock.txt --editable '.[dev]'
	touch $@

demo: install
	test -f demo/params.yaml || .venv/bin/simon init demo --demo
	cd demo && snakemake --cores 8 results/intra/sub-01.json results/inter/sub-01.json

generate: install
	.venv/bin/python -m simon.config.reference
	.venv/bin/python -m simon.workflow.dvc_file > dvc.yaml

test: install
	.venv/bin/pytest --numprocesses 2 --dist loadgroup

test-quick: install
	.venv/bin/pytest --numprocesses 2 --dist loadgroup -m "not slow" tests/unit tests/parity

test-kills: install
	KILLS=50 .venv/bin/pytest tests/workflow/test_kills.py

test-slurm: install
	.venv/bin/pytest -m slurm

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-logo

compare: install
	PYTHONPATH=tests .venv/bin/python benchmarks/compare.py $(COMPARE)

bench: install
	PYTHONPATH=tests .venv/bin/python benchmarks/run.py $(BENCH)

gpu-wheels: install
	.venv/bin/python benchmarks/gpu_wheels.py $(GPU_PACKAGES) $(GPU_PYTHON)

# This does not install .venv, since the machine may have no network.
check-gpu:
	$(PYTHON) benchmarks/gpu.py $(CHECK)

lock:
	$(call require_python,$(PYTHON),$(CHOOSE_PYTHON))
	$(PYTHON) -m venv --clear .venv
	.venv/bin/python -m pip install --editable '.[dev]'
	(head -n 1 envs/lock.txt; .venv/bin/python -m pip freeze --exclude-editable) > envs/lock.new
	mv envs/lock.new envs/lock.txt
