# Every target sets up what it needs in $(VENV) and build/.
PYTHON ?= python3
VENV ?= .venv
BUILD ?= build/dev
CMAKE_ARGS ?=
ARGS ?=

BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)
export PYTHONPATH := $(CURDIR)/python

C_FILES = $(shell git ls-files -co --exclude-standard '*.c' '*.h' '*.cu' '*.cuh' '*.cpp')

.PHONY: build demo test test-arm dist bench lint format clean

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

# The CUDA back end: see docs/cuda.md. FAMILY=scatter narrows the tests to one family.
.PHONY: cuda shim test-shim test-shim-asan test-gpu
with_library = SUREOPS_CUDA_LIBRARY=$(abspath $(1))/libsureops_$(2).so
C_TESTS = $(or $(FAMILY:%=test_%),$(basename $(notdir $(wildcard tests/c/test_*.c))))
each_c_test = for test in $(C_TESTS); do echo $$test; $(2) $(1)/tests/c/$$test || exit; done
MIRRORED_PYTEST = $(BIN)/python -m pytest -q -m 'not any_isa and not cpu_only' \
  $(wildcard $(FAMILY:%=tests/%) $(FAMILY:%=tests/cuda/test_%.py)) $(ARGS)
OTHER_MODES := SUREOPS_MIRROR=deferred,deterministic SUREOPS_SHIM_SEED=1
ASAN := $(BUILD)-shim-asan

cuda: build
	cmake --build $(BUILD) --target sureops_cuda
	$(call with_library,$(BUILD),cuda) $(BIN)/python -m pytest -q tests/cuda/test_loading.py

shim: build
	@cmake --build $(BUILD) --target sureops_shim $(if $(FAMILY),,test_device_code)

test-shim: shim
	$(if $(FAMILY),,$(BUILD)/test_device_code)
	@$(call each_c_test,$(BUILD),$(call with_library,$(BUILD),shim))
	@$(call each_c_test,$(BUILD),$(call with_library,$(BUILD),shim) $(OTHER_MODES))
	$(call with_library,$(BUILD),shim) $(MIRRORED_PYTEST)

test-shim-asan: | $(VENV)/.ready
	cmake -S . -B $(ASAN) -G Ninja -DSUREOPS_TESTS=ON -DPython_EXECUTABLE=$(BIN)/python $(CMAKE_ARGS) \
	  -DSUREOPS_ISAS=baseline -DSUREOPS_SANITIZE=address,undefined -DCMAKE_BUILD_TYPE=Debug \
	  -DSUREOPS_WERROR=OFF >/dev/null
	@cmake --build $(ASAN) --target sureops_shim test_device_code $(C_TESTS)
	$(ASAN)/test_device_code
	@$(call each_c_test,$(ASAN),$(call with_library,$(ASAN),shim))

test-gpu: build
	$(BIN)/python -c 'import torch; torch.zeros(1, device="cuda")'
	cmake --build $(BUILD) --target sureops_mirror
	$(call with_library,$(BUILD),cuda) $(BIN)/python -m pytest -q tests/cuda
	$(call with_library,$(BUILD),mirror) $(MIRRORED_PYTEST) --ignore tests/cuda
	@$(call each_c_test,$(BUILD),$(call with_library,$(BUILD),mirror) \
	  compute-sanitizer --error-exitcode 1 --tool memcheck)
	@$(call each_c_test,$(BUILD),$(call with_library,$(BUILD),mirror) $(OTHER_MODES) \
	  compute-sanitizer --error-exitcode 1 --tool synccheck)
	$(call with_library,$(BUILD),cuda) $(BIN)/python -m bench.gpu $(FAMILY)

# Needs Debian's gcc-aarch64-linux-gnu and qemu-user.
test-arm: | $(VENV)/.ready
	cmake -S . -B build/arm -G Ninja --toolchain cmake/aarch64.cmake -DSUREOPS_TESTS=ON $(CMAKE_ARGS)
	cmake --build build/arm
	ctest --test-dir build/arm --output-on-failure --parallel

# An sdist, and a wheel built from it. With nvcc, that has code for every GPU of the toolkit.
SUREOPS_CUDA_ARCHITECTURES ?= all
dist: | $(VENV)/.ready
	rm -rf dist
	SUREOPS_CUDA_ARCHITECTURES='$(SUREOPS_CUDA_ARCHITECTURES)' $(BIN)/python -m build -Cbuild-dir=build/wheel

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

include tests/checks.mk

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
