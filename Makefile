PYTHON ?= python3
CORES ?= all
BIN := .venv/bin
READY := .venv/ready
PEERS := .venv-peers

.PHONY: run test lint bench best-model

run: $(READY)
	$(BIN)/snakemake all --cores $(CORES)

test: $(READY)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/snakemake --lint

# A framework that cannot be installed is reported as missing.
# For example: make bench BENCH='boosting forest --repeats 5'
bench: $(READY)
	-@$(BIN)/fedtab run frameworks --until install >&2
	@$(BIN)/python -m benchmarks $(BENCH)

# STUDY may add a file that gives data sets a local path.
best-model: $(READY) $(PEERS)/ready
	$(BIN)/fedtab run benchmarks/best-model.yaml $(STUDY)
	@$(BIN)/python -m benchmarks.best_model --peers $(PEERS) benchmarks/best-model.yaml $(STUDY)

$(PEERS)/ready: envs/bench.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet --requirement $<
	touch $@

$(READY): pyproject.toml envs/constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint envs/constraints.txt --editable '.[dev]'
	touch $@
