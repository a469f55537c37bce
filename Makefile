# Every target sets up what it needs in .venv, given only Python, Rust and make.
PYTHON ?= python3
BIN := .venv/bin
SOURCES := Cargo.toml Cargo.lock pyproject.toml $(shell find rust -name '*.rs' -o -name Cargo.toml)

export PYO3_PYTHON := $(abspath $(BIN)/python)

.PHONY: demo test lint docs bench fuzz clean
.PRECIOUS: .venv/group-%

demo: .venv/built .venv/group-demo
	$(BIN)/python examples/demo.py

test: .venv/built .venv/group-test
	cargo test --locked
	$(BIN)/pytest

lint: .venv/built .venv/group-lint
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
# PyO3 adds `__all__`, which the stub has no need to repeat.
	echo gramfield._core.__all__ | $(BIN)/python -m mypy.stubtest --allowlist /dev/stdin gramfield._core
	$(BIN)/lint-imports --no-cache
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings

docs: .venv/built .venv/group-docs
	PATH="$(abspath $(BIN)):$$PATH" mkdocs build --strict

bench: .venv/built .venv/group-bench
	$(BIN)/python benches/everything.py

fuzz: .venv/built .venv/group-test
	$(BIN)/pytest --hypothesis-profile=fuzz tests/package/test_hostile.py tests/tables tests/io

clean:
	rm -rf .venv site target python/gramfield/_core.*.so

$(BIN)/pip:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade 'pip>=25.1'

.venv/built: $(SOURCES) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/group-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --group $*
	touch $@
