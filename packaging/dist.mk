.PHONY: dist test-arm

# An sdist, and a wheel built from it. With nvcc, that has code for every GPU of the toolkit.
SUREOPS_CUDA_ARCHITECTURES ?= all
dist: | $(VENV)/.ready
	rm -rf dist
	SUREOPS_CUDA_ARCHITECTURES='$(SUREOPS_CUDA_ARCHITECTURES)' $(BIN)/python -m build -Cbuild-dir=build/wheel

# Needs Debian's gcc-aarch64-linux-gnu and qemu-user. The two tests that it leaves out take minutes
# there, and try code that every instruction set shares.
test-arm: | $(VENV)/.ready
	cmake -S . -B build/arm -G Ninja --toolchain cmake/aarch64.cmake -DSUREOPS_TESTS=ON $(CMAKE_ARGS)
	cmake --build build/arm
	ctest --test-dir build/arm --output-on-failure --parallel -E 'refilled_inputs|small_stack'
