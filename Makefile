# Installs what each target needs into .deps/, then calls CMake. Nothing outside the checkout has to be set up.

ENV := scripts/with-env
JOBS := $(shell nproc)
# Many tests wait for a server or a timer, so more of them run at once than there are cores.
TEST_JOBS := $(shell echo $$(($(JOBS) * 2)))
CTEST := $(ENV) ctest --parallel $(TEST_JOBS) --output-on-failure --no-tests=error --test-dir
SOURCES = $(shell git ls-files '*.cpp' '*.hpp')

.PHONY: build demo install package test test-install asan tsan lint format bench bench-peers interop simulate fuzz chaos clean
.DELETE_ON_ERROR:

build: build/build.ninja
	$(ENV) cmake --build build --parallel $(JOBS) --target weir_command

demo: build
	build/weir demo

PREFIX ?= /usr/local
install: build
	$(ENV) cmake --install build --prefix $(abspath $(PREFIX))

PACKAGE := weir-linux-$(shell uname -m)
package: build
	rm -rf build/$(PACKAGE)
	$(ENV) cmake --install build --component command --prefix $(CURDIR)/build/$(PACKAGE)
	tar --create --gzip --file build/$(PACKAGE).tar.gz --directory build $(PACKAGE)

test: build/build.ninja .deps/node/.done
	$(ENV) cmake --build build --parallel $(JOBS)
	$(CTEST) build
	$(ENV) pytest --quiet --numprocesses $(TEST_JOBS)

test-install: package .deps/test/.done
	$(ENV) pytest --quiet tests/install

asan tsan: .deps/build/.done .deps/node/.done
	$(ENV) cmake --preset $@
	$(ENV) cmake --build build/$@ --parallel $(JOBS)
	$(CTEST) build/$@

lint: .deps/build/.done .deps/lint/.done
	$(ENV) clang-format --dry-run --Werror $(SOURCES)
	$(ENV) ruff format --check
	$(ENV) ruff check
	for script in $$(git ls-files 'bench/*.py'); do $(ENV) mypy $$script || exit 1; done
	$(ENV) shellcheck $$(git grep --files-with-matches -E '^#!/(usr/bin/env |bin/)(ba)?sh' -- ':!*.py' ':!*.cpp' ':!*.md')
	$(ENV) cmake --preset lint
	sed -n 's/^ *"file": "\(.*\)",$$/\1/p' build/lint/compile_commands.json | sort -u | $(ENV) xargs -P $(JOBS) -n 1 scripts/tidy

format: .deps/lint/.done
	$(ENV) clang-format -i $(SOURCES)
	$(ENV) ruff format

# One benchmark: make bench BENCH=read
BENCH ?= *
bench: build .deps/node/.done
	$(ENV) cmake --build build --parallel $(JOBS) --target benchmarks
	for script in bench/$(BENCH)/run.py; do $(ENV) python $$script || exit 1; done

# Needs a JDK, Maven, Go and Cargo. Some measures only: make bench-peers MEASURES='read-* start-up'
bench-peers: build .deps/node/.done
	$(ENV) cmake --build build --parallel $(JOBS) --target weir_contender
	bench/peers/build
	set -f; $(ENV) python bench/peers/compare.py $(MEASURES)

# Needs a JDK, version 17 or later, and Maven.
interop: build .deps/node/.done
	for project in tests/interop/*/pom.xml; do mvn --quiet --batch-mode --file $$project package || exit 1; done
	$(ENV) pytest --numprocesses 3 tests/interop

SEEDS ?= 100000
simulate: build/build.ninja
	$(ENV) cmake --build build --parallel $(JOBS) --target weir_simulate
	build/weir_simulate 1 $(SEEDS)

# One fuzzer: make fuzz FUZZ=aggregates FUZZ_SECONDS=60
FUZZ ?= *
FUZZ_SECONDS ?= 600
fuzz: .deps/build/.done .deps/lint/.done
	$(ENV) cmake --preset fuzz
	$(ENV) cmake --build build/fuzz --parallel $(JOBS) --target fuzzers
	for fuzzer in build/fuzz/fuzz_$(FUZZ); do \
	  corpus=build/corpus/$${fuzzer##*/} && mkdir -p $$corpus && \
	  $$fuzzer -max_total_time=$(FUZZ_SECONDS) -timeout=10 -artifact_prefix=build/ $$corpus || exit 1; \
	done

chaos: build .deps/node/.done
	WEIR_CHAOS=full $(ENV) pytest --timeout 3600 tests/e2e/test_chaos.py

clean:
	rm -rf build

build/build.ninja: CMakePresets.json .deps/build/.done
	$(ENV) cmake --preset release

.deps/build/.done: environment.yml
.deps/test/.done: tests/environment.yml
.deps/lint/.done: .ci/environment.yml
.deps/build/.done .deps/test/.done .deps/lint/.done:
	scripts/conda-env $^ $(@D)
	touch $@

.deps/node/.done: tests/package.json .deps/test/.done
	mkdir -p $(@D)
	cp $< $(@D)
	$(ENV) npm install --prefix $(@D) --no-package-lock --no-audit --no-fund --loglevel error
	$(ENV) scripts/install-kclpy
	touch $@
