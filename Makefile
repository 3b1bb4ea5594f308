# Each target sets up what it needs in a virtual environment in this folder.
PYTHON ?= python3
BIN := .venv/bin
OLDEST := .venv-oldest

.PHONY: demo workbench test test-slow lint test-oldest vscode

demo: .venv/.product
	$(BIN)/svmdsl compare feasibility max_margin hard_margin soft_margin --data separable

workbench: .venv/.web
	$(BIN)/svmdsl serve

test: .venv/.tools
	$(BIN)/pytest -q -n auto --dist worksteal -m "not slow"

test-slow: .venv/.tools
	$(BIN)/pytest -q -n auto --dist worksteal -m slow

lint: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/svmdsl fmt --check models/*.svm

# The lower bounds in pyproject.toml are tested by installing exactly those versions. Only the
# tests that lean on the libraries run there.
ON_OLDEST := tests/data tests/models tests/notebook tests/study/test_choosing.py \
	tests/blocks/test_sources.py tests/blocks/test_cluster.py \
	tests/cli/test_running.py tests/cli/test_comparing.py tests/study/test_parallel.py \
	tests/test_core_models.py tests/test_general_models.py tests/language/test_errors.py \
	tests/backends/test_solvers.py tests/backends/test_export.py tests/results/saving/test_version_1.py \
	tests/report/test_pictures_files.py tests/sklearn/test_estimators.py tests/web
test-oldest: .venv/.tools
	$(BIN)/uv venv -q --allow-existing --python $(BIN)/python $(OLDEST)
	$(BIN)/uv pip install -q --python $(OLDEST) --resolution lowest-direct -e ".[all,test]"
	$(OLDEST)/bin/pytest -q -n auto --dist worksteal -m "not slow" $(ON_OLDEST)

# It needs Node.js, and writes editors/vscode/svmdsl.vsix.
vscode:
	cd editors/vscode && npm install --no-package-lock && npm run package

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q --disable-pip-version-check -e .
	touch $@

.venv/.web: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q --disable-pip-version-check -e ".[web]"
	touch $@

.venv/.tools: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q --disable-pip-version-check uv
	$(BIN)/uv pip install -q --python $(BIN)/python -e ".[all,test,dev]"
	touch $@
