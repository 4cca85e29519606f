# Linters, and the compiler of the fuzzers.
name: weir-lint
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clangxx 22.*  # For the fuzzers, and for the built-in headers that clang-tidy needs.
  - compiler-rt 22.*
  - clang-tools 22.*
  - python 3.12.*  # mypy reads only the syntax of the Python that runs it.
  - ruff
  - mypy
  - shellcheck
