# Every target sets up what it needs in $(VENV) and build/.
PYTHON ?= python3
VENV ?= .venv
BUILD ?= build/dev
CMAKE_ARGS ?=
ARGS ?=
# Processes for pytest in `make test`. 0 runs the tests in pytest's own, one run at a time.
JOBS ?= auto
# Only the goals that compare instruction sets need more than the best one of this machine, and
# only the linter has a use for those that the machine cannot run.
asked_for = $(filter $(1),$(MAKECMDGOALS))
ISAS ?= $(if $(call asked_for,lint),all,$(if $(call asked_for,test bench),supported,native))

BIN := $(abspath $(VENV))/bin
OUTER_PATH := $(PATH)
export PATH := $(BIN):$(PATH)
export PYTHONPATH := $(CURDIR)/python

C_FILES = $(shell git ls-files -co --exclude-standard '*.c' '*.h' '*.cu' '*.cuh' '*.cpp')

.PHONY: build dev-packages demo compile test bench docs lint format clean

# $(call configure_dev,TESTS): CMake runs again only if its options have changed. Objects of other
# instruction sets stay in the folder, so going back and forth compiles nothing twice.
dev_options = -DSUREOPS_PYTHON=ON -DSUREOPS_TESTS=$(1) -DSUREOPS_ISAS='$(ISAS)' \
  -DPython_EXECUTABLE=$(BIN)/python $(CMAKE_ARGS)
configure_dev = options=$$(printf '%s\n' $(dev_options)); \
  if [ "$$options" != "$$(cat $(BUILD)/options 2>/dev/null)" ]; then \
    rm -f $(BUILD)/options && cmake -S . -B $(BUILD) -G Ninja $(dev_options) && \
    echo "$$options" >$(BUILD)/options; \
  fi

# The kernels compile while pip installs PyTorch.
side_by_side = $(MAKE) --no-print-directory -j2 ISAS='$(ISAS)'

build: | $(VENV)/.tools
	@+$(side_by_side) dev-packages compile

# Its empty recipe keeps make from saying that there is nothing to do.
dev-packages: $(VENV)/.ready
	@:

demo: | $(VENV)/.tools
	@+$(side_by_side) $(VENV)/.demo compile WITH_TESTS=OFF TARGET=sureops_python
	$(BIN)/python examples/pointnet2.py $(ARGS)

# Ninja must not take its number of jobs from that make.
WITH_TESTS = ON
TARGET = all
compile: | $(VENV)/.tools
	@$(call configure_dev,$(WITH_TESTS))
	@MAKEFLAGS= cmake --build $(BUILD) --target $(TARGET)
	@cmake --install $(BUILD) --component python --prefix python >/dev/null

# The C tests try each instruction set themselves; pytest runs once for each. The short runs go
# beside the main one, so that no core idles, and print their output as they end.
.PHONY: test-c test-python
OTHER_ISAS = $(shell PYTHONPATH=$(PYTHONPATH) $(BIN)/python -c 'import sureops; print(*sureops.available_isas()[:-1])')
at_the_end = output=$$($(1) 2>&1); status=$$?; printf '\n%s:\n%s\n' $@ "$$output"; exit $$status
# Hundreds of child processes would each compile PyTorch's sources anew.
unexport PYTHONDONTWRITEBYTECODE

test: export OMP_WAIT_POLICY := passive
test: build
	@$(MAKE) --no-print-directory -j$(if $(filter 0,$(JOBS)),1,4) test-python test-c \
	  $(OTHER_ISAS:%=test-isa-%)

test-python:
	$(BIN)/python -m pytest -q --numprocesses $(JOBS) --maxprocesses 4 --dist loadfile $(ARGS)

test-c:
	@$(call at_the_end,ctest --test-dir $(BUILD) --output-on-failure)

test-isa-%:
	@$(call at_the_end,SUREOPS_ISA=$* $(BIN)/python -m pytest -q -m 'not any_isa' $(ARGS))

# The CUDA back end: see docs/cuda.md. FAMILY=scatter narrows the tests to one family.
.PHONY: cuda shim test-shim test-shim-asan gpu-cost gpu-code gpu-build test-gpu rehearse-gpu
with_library = SUREOPS_CUDA_LIBRARY=$(abspath $(1))/libsureops_$(2).so
ALL_C_TESTS = $(basename $(notdir $(wildcard tests/*/test_*.c)))
C_TESTS = $(or $(FAMILY:%=test_%),$(filter-out test_small_stack,$(ALL_C_TESTS)))
each_c_test = for test in $(C_TESTS); do echo $$test; $(2) $(1)/tests/c/$$test || exit; done
# Refusals do not depend on the instruction set, but CUDA has checks of its own.
MIRRORED_PYTEST = -m pytest -q -m 'not cpu_only' -k 'not any_isa or test_errors or test_bad_input' \
  $(wildcard $(FAMILY:%=tests/%) $(FAMILY:%=tests/cuda/test_%.py)) $(ARGS)
OTHER_MODES := SUREOPS_MIRROR=deferred,deterministic SUREOPS_SHIM_SEED=1
GPU := build/gpu
LOGS ?= out/gpu
ARCHITECTURES ?= native

cuda: build
	cmake --build $(BUILD) --target sureops_cuda
	$(call with_library,$(BUILD),cuda) $(BIN)/python -m pytest -q tests/cuda/test_loading.py

shim: build
	@cmake --build $(BUILD) --target sureops_shim $(if $(FAMILY),,test_device_code)

test-shim: shim
	$(if $(FAMILY),,$(BUILD)/test_device_code)
	@$(call each_c_test,$(BUILD),$(call with_library,$(BUILD),shim))
	@$(call each_c_test,$(BUILD),$(call with_library,$(BUILD),shim) $(OTHER_MODES))
	$(call with_library,$(BUILD),shim) $(BIN)/python $(MIRRORED_PYTEST)

gpu-cost: shim
	@$(call with_library,$(BUILD),shim) $(BIN)/python -m tests.cuda.cost $(FAMILY)

gpu-code: $(VENV)/.cuda $(if $(LIBRARY),,gpu-build)
	@$(BIN)/python -m tests.cuda.machine_code $(or $(LIBRARY),$(GPU)/libsureops_cuda.so)
gpu-code: ARCHITECTURES = 90

test-shim-asan: asan-build
	@cmake --build build/asan --target sureops_shim test_device_code
	build/asan/test_device_code
	@$(call each_c_test,build/asan,$(call with_library,build/asan,shim))

# These two install nothing: they use $(PYTHON), and the PyTorch, CMake and Ninja that are there.
# $(GPU) gets all that a machine with a GPU needs beside the checkout, so it can be built elsewhere.
gpu-build test-gpu: export PATH := $(OUTER_PATH)
gpu-build:
	cmake -S . -B $(GPU)-objects -G Ninja -DSUREOPS_PYTHON=ON -DSUREOPS_TESTS=ON $(CMAKE_ARGS) \
	  -DSUREOPS_CUDA_ARCHITECTURES='$(ARCHITECTURES)' -DSUREOPS_ISAS=baseline \
	  -DPython_EXECUTABLE="$$($(PYTHON) -c 'import sys; print(sys.executable)')"
	cmake --build $(GPU)-objects --target all sureops_mirror
	@rm -rf $(GPU) && cmake --install $(GPU)-objects --component python --prefix $(GPU) >/dev/null
	@cd $(GPU)-objects && cp --parents libsureops_cuda.so libsureops_mirror.so \
	  $(patsubst src/ops/%,tests/c/test_%,$(wildcard src/ops/*)) $(abspath $(GPU))
	@strip $(GPU)/tests/c/*

test-gpu: $(if $(LIBRARY),,gpu-build)
	$(PYTHON) -m tests.cuda.stages $(or $(LIBRARY),$(GPU)/libsureops_cuda.so) --logs $(LOGS) \
	  --family '$(FAMILY)' $(ARGS)

rehearse-gpu: shim
	$(BIN)/python -m tests.cuda.stages $(BUILD)/libsureops_shim.so --logs $(LOGS) \
	  --family $(or $(FAMILY),shift) --patience 10 --seconds 3600 || { tail -n 30 $(LOGS)/*.log; false; }

# PEERS is the Python of an environment that has the rivals; see docs/performance.md.
bench: build
	$(or $(PEERS),$(BIN)/python) -m bench $(ARGS)

.PHONY: peers test-peers
peers: build/peers/.ready

test-peers: build $(if $(PEERS),,peers)
	$(or $(PEERS),build/peers/bin/python) -m pytest -q --confcutdir tests/peers tests/peers $(ARGS)

build/peers/.ready:
	micromamba create -y -q -p $(abspath $(@D)) --override-channels -c conda-forge python=3.11 \
	  'pytorch=2.7.1=cpu*' 'torchvision=0.24=cpu*' pytorch_scatter=2.1.2 pytorch_cluster=1.6.3 \
	  pytorch_sparse=0.6.18 pytorch_spline_conv=1.2.2 pyg-lib=0.4 scipy pytest pip
	$(@D)/bin/pip install -q spconv==2.3.8 torch_geometric==2.7.0
	touch $@

docs: $(VENV)/.docs
	mkdocs build --strict --site-dir build/site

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

include tests/checks.mk packaging/dist.mk

# Byte-compiling every module of PyTorch takes longer than the demo's imports of a few.
pip_install = $(BIN)/python -m pip install --quiet --no-compile

# The environment finds the package in python/, where `build` puts the extension. An editable
# install would do that with an import hook, which overrules PYTHONPATH.
define create_environment
test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
@echo '$(CURDIR)/python' >"$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/sureops.pth"
@printf '#!%s\nfrom sureops.cli import main\nraise SystemExit(main())\n' $(BIN)/python >$(BIN)/sureops
@chmod +x $(BIN)/sureops
endef

$(VENV)/.tools:
	$(create_environment)
	$(pip_install) -c requirements-dev.txt cmake ninja
	touch $@

$(VENV)/.demo: requirements-dev.txt | $(VENV)/.tools
	$(pip_install) -c requirements-dev.txt torch numpy matplotlib tqdm trimesh
	touch $@

$(VENV)/.ready: requirements-dev.txt
	@! test -x $(BIN)/python || $(BIN)/python -m pip uninstall -qq --yes sureops
	$(create_environment)
	$(pip_install) --upgrade 'pip>=23.1'
	$(pip_install) -r requirements-dev.txt
	touch $@

$(VENV)/.linters: requirements-lint.txt | $(VENV)/.ready
	$(pip_install) -r $<
	touch $@

$(VENV)/.docs: requirements-docs.txt | $(VENV)/.ready
	$(pip_install) -r $<
	touch $@

$(VENV)/.cuda: requirements-cuda.txt | $(VENV)/.ready
	$(pip_install) -r $<
	touch $@
