PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-slow test-cluster test-browser test-install lint bench lock

demo: $(VENV)/ready
	$(BIN)/fewruns run examples/turbulence/study.toml

docs/demo.png: demo
	$(BIN)/python examples/turbulence/figure.py $@

test: $(VENV)/ready
	$(BIN)/pytest -n 2 --dist worksteal -m "not (browser or cluster or install or slow)"

# Whole examples, the papers' cases, and long sequences of edits and kills.
test-slow: $(VENV)/ready
	$(BIN)/pytest -n 2 --dist worksteal -m slow

# Slurm, MPI, LAMMPS, OpenFOAM, GROMACS and MUSCLE3. Each test skips where its program is missing.
test-cluster: $(VENV)/ready
	$(BIN)/pytest -m cluster

test-browser: $(VENV)/ready
	$(BIN)/pytest -m browser

test-install: $(VENV)/ready
	$(BIN)/pytest -m install

lint: $(VENV)/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/ready
	$(BIN)/pip install --quiet -r benchmarks/peers.txt
	for each in benchmarks/bench_*.py; do $(BIN)/python $$each || exit; done

$(VENV)/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

# Pin the newest versions that fit, from a new environment.
lock:
	$(PYTHON) -m venv --clear .venv-lock
	.venv-lock/bin/pip install --quiet ".[dev]"
	.venv-lock/bin/pip list --format freeze --exclude fewruns --exclude pip --exclude setuptools > constraints.txt
	rm -r .venv-lock
