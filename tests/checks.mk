# The C tests and the fuzzer under Clang's sanitizers, and their coverage. See docs/testing.md.
comma := ,
CLANG ?= clang
CLANGXX ?= clang++
LLVM_COV ?= llvm-cov
LLVM_PROFDATA ?= llvm-profdata
CHECK_ISAS ?= $(if $(filter x86_64,$(shell uname -m)),avx2,neon)
FUZZ_ARGS ?= -seed=1 -runs=20000

# Without forced inlining and unrolling, instrumented kernels compile several times faster.
CHECK_FLAGS := -O1 -gline-tables-only -Dalways_inline=unused -D'_Pragma(x)=' \
  -Wno-builtin-macro-redefined

# $(call configure,FOLDER,C FLAGS,CMAKE ARGUMENTS)
configure = cmake -S . -B $(1) -G Ninja --log-level=WARNING -DCMAKE_C_COMPILER=$(CLANG) \
  -DCMAKE_CXX_COMPILER=$(CLANGXX) -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS="$(CHECK_FLAGS) $(2)" \
  -DSUREOPS_TESTS=ON -DSUREOPS_ISAS='$(CHECK_ISAS)' $(3) $(CMAKE_ARGS)

.PHONY: asan-build asan fuzz tsan coverage
export UBSAN_OPTIONS ?= print_stacktrace=1

asan-build:
	$(call configure,build/asan,,-DSUREOPS_SANITIZE=address$(comma)undefined -DSUREOPS_FUZZ=ON)
	cmake --build build/asan

asan: asan-build
	ctest --test-dir build/asan --output-on-failure

fuzz: asan-build
	build/asan/tests/fuzz/fuzzer -max_len=256 -len_control=0 -verbosity=0 -print_final_stats=1 \
	  -artifact_prefix=build/asan/ $(FUZZ_ARGS)

# Races do not depend on the instruction set, and the plainest compiles fastest.
tsan: CHECK_ISAS = $(if $(filter x86_64,$(shell uname -m)),baseline,neon)
tsan:
	$(call configure,build/tsan,,-DSUREOPS_SANITIZE=thread)
	cmake --build build/tsan
	ctest --test-dir build/tsan --output-on-failure

coverage:
	$(call configure,build/coverage,-fprofile-instr-generate -fcoverage-mapping)
	cmake --build build/coverage
	rm -rf build/coverage/profiles
	LLVM_PROFILE_FILE=$(CURDIR)/build/coverage/profiles/%p.profraw \
	  ctest --test-dir build/coverage --output-on-failure
	$(LLVM_PROFDATA) merge -o build/coverage/merged.profdata build/coverage/profiles/*.profraw
	$(LLVM_COV) export --skip-expansions -instr-profile build/coverage/merged.profdata \
	  build/coverage/tests/c/test_every_operator | $(PYTHON) tests/c/coverage.py $(ARGS)
