# Wheels, and builds for other platforms. See docs/deploy.md. These need Linux and micromamba, and
# keep their tools in $(TOOLS), apart from the development environment.
.PHONY: dist sdist test-arm test-musl cross-macos

TOOLS := $(CURDIR)/build/tools
GLIBC := 2.28
HOST_ARCH := $(shell uname -m)
# The stable ABI is that of the oldest Python. A "t" marks a free-threaded one.
OLDEST_PYTHON := 3.10
WHEEL_PYTHONS ?= $(OLDEST_PYTHON) 3.14t
WHEEL_ARCHS ?= $(HOST_ARCH) $(filter-out $(HOST_ARCH),aarch64)
SUREOPS_CUDA_ARCHITECTURES ?= all

BUILDER := $(TOOLS)/$(HOST_ARCH)/python$(OLDEST_PYTHON)
with_tools = PATH=$(BUILDER)/bin:$$PATH
tools_pip = $(BUILDER)/bin/python -m pip install --quiet --no-compile --root-user-action=ignore
conda_arch = $(subst x86_64,64,$(1))
conda_create = micromamba create --yes --quiet --override-channels --channel conda-forge \
  --prefix $(@D)

# $(TOOLS)/ARCH/pythonVERSION. NumPy needs a C++ library that runs on the old glibc.
$(TOOLS)/%/.python:
	$(conda_create) --platform linux-$(call conda_arch,$(*D)) \
	  $(patsubst python=%t,python-freethreading=%,$(subst python,python=,$(*F))) pip libstdcxx
	touch $@

$(TOOLS)/%/glibc/.sysroot:
	$(conda_create) sysroot_linux-$(call conda_arch,$*)=$(GLIBC)
	ln -sfn $*-conda-linux-gnu/sysroot $(@D)/sysroot
	touch $@

$(BUILDER)/.builder: packaging/requirements.txt | $(BUILDER)/.python
	$(tools_pip) -r $<
	touch $@

# $(call wheel,ARCH,PYTHON). The Pythons share one build folder and one copy of the back end, which
# would empty the folder if it had moved. So only the first compiles the kernels.
define wheel
rm -rf build/unaudited
$(with_tools) PYTHONPATH=$(BUILDER)/lib/python$(OLDEST_PYTHON)/site-packages \
  SUREOPS_CUDA_ARCHITECTURES='$(SUREOPS_CUDA_ARCHITECTURES)' \
  $(TOOLS)/$(HOST_ARCH)/python$(2)/bin/python -m build --wheel --no-isolation \
  --skip-dependency-check --outdir build/unaudited -Cbuild-dir=build/wheel-$(1) \
  -Cwheel.tags=$(call python_tags,cp$(subst .,,$(2)))-manylinux_$(subst .,_,$(GLIBC))_$(1) \
  -Ccmake.define.SUREOPS_SYSROOT=$(TOOLS)/$(1)/glibc/sysroot \
  $(if $(filter-out $(HOST_ARCH),$(1)),$(call cross_options,$(1)))
$(BUILDER)/bin/python packaging/audit.py build/unaudited/*.whl
mv build/unaudited/*.whl dist

endef
python_tags = $(if $(filter %t,$(1)),$(1:t=)-$(1),$(1)-abi3)
cross_options = -Ccmake.define.SUREOPS_CUDA=OFF \
  -Ccmake.define.CMAKE_TOOLCHAIN_FILE=$(CURDIR)/cmake/$(1).cmake

# With nvcc, the wheels for this machine's architecture have code for every GPU of the toolkit.
dist: sdist $(WHEEL_ARCHS:%=$(TOOLS)/%/glibc/.sysroot) \
  $(WHEEL_PYTHONS:%=$(TOOLS)/$(HOST_ARCH)/python%/.python)
	$(foreach arch,$(WHEEL_ARCHS),$(foreach python,$(WHEEL_PYTHONS),$(call wheel,$(arch),$(python))))

sdist: $(BUILDER)/.builder
	rm -rf dist
	$(BUILDER)/bin/python -m build --sdist --no-isolation --skip-dependency-check

# These take minutes when emulated or unoptimised, and try code that every platform shares.
SLOW_C_TESTS := refilled_inputs|small_stack

# Needs Debian's gcc-aarch64-linux-gnu and qemu-user.
test-arm: | $(VENV)/.ready
	cmake -S . -B build/arm -G Ninja --toolchain cmake/aarch64.cmake -DSUREOPS_TESTS=ON $(CMAKE_ARGS)
	cmake --build build/arm
	ctest --test-dir build/arm --output-on-failure --parallel -E '$(SLOW_C_TESTS)'

$(TOOLS)/zig/.ready: | $(BUILDER)/.python
	$(tools_pip) --upgrade --target $(@D) ziglang==0.17.1
	touch $@

# $(call zig_build,FOLDER,TARGET,CMAKE ARGUMENTS). QUICK=1 compiles one instruction set, and does not
# optimise. Zig has a compiler cache of its own.
zig_folder = build/$(1)$(if $(QUICK),-quick)
quick_options = -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS='-O0 -Dalways_inline=unused' \
  -DSUREOPS_ISAS=$(if $(filter aarch64-%,$(1)),neon,baseline)
define zig_build
$(with_tools) cmake -S . -B $(zig_folder) -G Ninja --toolchain cmake/zig.cmake \
  -DZIG=$(TOOLS)/zig/ziglang/zig -DZIG_TARGET=$(2) $(3) $(CMAKE_ARGS) -DCMAKE_C_COMPILER_LAUNCHER= \
  $(if $(QUICK),$(call quick_options,$(2)))
$(with_tools) cmake --build $(zig_folder)
endef
test-musl cross-macos: export ZIG_GLOBAL_CACHE_DIR := $(TOOLS)/zig/cache
test-musl cross-macos: export ZIG_LOCAL_CACHE_DIR := $(TOOLS)/zig/cache

# Needs Debian's musl.
test-musl: $(BUILDER)/.builder $(TOOLS)/zig/.ready
	$(call zig_build,musl,$(HOST_ARCH)-linux-musl,-DSUREOPS_TESTS=ON)
	$(with_tools) ctest --test-dir $(call zig_folder,musl) --output-on-failure \
	  $(if $(QUICK),-E '$(SLOW_C_TESTS)')

# Compiles and links the C library, which only a Mac can run.
cross-macos: $(BUILDER)/.builder $(TOOLS)/zig/.ready
	$(call zig_build,macos,aarch64-macos)
