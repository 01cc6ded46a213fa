PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# Test files keep their order, so that the long ones on Slurm start first. GPUs are left to `make gpu-check`.
PYTEST := CUDA_VISIBLE_DEVICES= OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

.PHONY: smoke lint check test install-for-tests gpu-check

smoke: .venv/installed
	$(BIN)/wsd sweep smoke

lint: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

# Only the tests that start no process and download nothing.
check: lint
	$(PYTEST) -p tests.quick -m "not (corpora or slurm or browser or cuda or latex)" --quiet -rf $(PYTEST_ARGS)

test: lint
	$(PYTEST) $(PYTEST_ARGS)

install-for-tests: .venv/installed-for-tests

# Once installed, it needs no network.
gpu-check: .venv/installed-for-tests
	$(BIN)/python -m benchmarks.gpu_check $(GPU_CHECK_ARGS)

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/installed-for-tests: .venv/installed
	$(INSTALL) --editable '.[test]'
	touch $@
