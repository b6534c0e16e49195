# Each target sets up .venv and installs a release build into it. It takes Python 3.14+, Rust 1.100+ and a C compiler.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet

.PHONY: demo test lint bench docs

demo: $(VENV)/.ready
	$(INSTALL) .
	$(BIN)/flowscore demo

test: $(VENV)/.ready
	$(INSTALL) ".[dask,hdf5,report]" --group test $(PIP_FLAGS)
	cargo test --locked --package flowscore-core
	$(BIN)/python -m pytest $(PYTEST_FLAGS)

lint: $(VENV)/.ready
	$(INSTALL) ".[report]" --group lint
	cargo fmt --all --check
	cargo fmt --manifest-path rust/fuzz/Cargo.toml --check
	cargo clippy --locked --all-targets -- --deny warnings
	cargo clippy --manifest-path rust/fuzz/Cargo.toml --target-dir target -- --deny warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(VENV)/.ready
	$(INSTALL) ".[hdf5]" --group bench
	$(BIN)/python benches/run.py $(if $(FLOWSCORE_DATA),--data "$(FLOWSCORE_DATA)") $(BENCHES)

docs: $(VENV)/.ready
	$(INSTALL) . "mkdocs<2"
	$(BIN)/mkdocs build

$(VENV)/.ready:
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) "pip>=25.1"
	touch $@
