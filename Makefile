# Every target sets up what it needs in $(VENV) and build/.
PYTHON ?= python3
VENV ?= .venv
BUILD ?= build/dev
CMAKE_ARGS ?=
ARGS ?=

BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)
export PYTHONPATH := $(CURDIR)/python

C_FILES = $(shell git ls-files -co --exclude-standard '*.c' '*.h' '*.cu' '*.cuh')

.PHONY: build demo test bench lint format clean

build: $(BUILD)/build.ninja
	@cmake --build $(BUILD)
	@cmake --install $(BUILD) --component python --prefix python >/dev/null

demo: build
	$(BIN)/python examples/pointnet2.py $(ARGS)

# The C tests try each instruction set themselves; pytest runs once for each.
test: build
	ctest --test-dir $(BUILD) --output-on-failure
	$(BIN)/python -m pytest -q $(ARGS)
	@for isa in $$($(BIN)/python -c 'import sureops; print(*sureops.available_isas()[:-1])'); do \
	  echo "SUREOPS_ISA=$$isa"; \
	  SUREOPS_ISA=$$isa $(BIN)/python -m pytest -q -m 'not any_isa' $(ARGS) || exit; \
	done

# PEERS is the Python of an environment that has the rivals; see docs/performance.md.
bench: build
	$(or $(PEERS),$(BIN)/python) -m bench $(ARGS)

lint: build $(VENV)/.linters
	clang-format --dry-run --Werror $(C_FILES)
	$(BIN)/python .ci/tidy.py $(BUILD)
	ruff format --check .
	ruff check .
	mypy

format: $(VENV)/.linters
	clang-format -i $(C_FILES)
	ruff check --quiet --fix-only .
	ruff format --quiet .

clean:
	rm -rf build python/sureops/*.so

$(BUILD)/build.ninja: | $(VENV)/.ready
	cmake -S . -B $(BUILD) -G Ninja -DSUREOPS_PYTHON=ON -DSUREOPS_TESTS=ON \
	  -DPython_EXECUTABLE=$(BIN)/python $(CMAKE_ARGS)

# The editable install only points at python/, where `build` puts the extension.
$(VENV)/.ready: requirements-dev.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --upgrade 'pip>=23.1'
	$(BIN)/python -m pip install --quiet -r requirements-dev.txt
	$(BIN)/python -m pip install --quiet --no-build-isolation --no-deps --editable . \
	  -Cwheel.cmake=false -Cwheel.platlib=true -Ceditable.mode=inplace
	touch $@

$(VENV)/.linters: requirements-lint.txt | $(VENV)/.ready
	$(BIN)/python -m pip install --quiet -r requirements-lint.txt
	touch $@
