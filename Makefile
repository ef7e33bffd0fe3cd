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

# For example: make bench BENCH='boosting forest --repeats 5'
bench: $(READY) $(PEERS)/pfl.ready $(PEERS)/flwr.ready $(PEERS)/fedtree.ready $(PEERS)/xgboost-cpu.ready
	@$(BIN)/python -m benchmarks --peers $(PEERS) $(BENCH)

# STUDY may add a file that gives data sets a local path.
best-model: $(READY) $(patsubst %,$(PEERS)/%.ready,catboost lightgbm tabm optuna scikit-learn)
	$(BIN)/fedtab run benchmarks/best-model.yaml $(STUDY)
	@$(BIN)/python -m benchmarks.best_model --peers $(PEERS) benchmarks/best-model.yaml $(STUDY)

$(PEERS)/ready: envs/bench.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet --requirement $<
	touch $@

# A peer that fails to install leaves its log for the benchmark to quote, and is tried again.
$(PEERS)/%.ready: $(PEERS)/ready envs/bench-peers.txt
	$(PEERS)/bin/pip install --constraint envs/bench.txt --constraint envs/bench-peers.txt $* \
		> $(PEERS)/$*.failed 2>&1 && mv $(PEERS)/$*.failed $@ || true

$(READY): pyproject.toml envs/constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint envs/constraints.txt --editable '.[dev]'
	touch $@
