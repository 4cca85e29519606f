# Linters.
name: weir-lint
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang 22.*  # clang-tidy needs this package's built-in headers.
  - clang-tools 22.*
  - ruff
  - mypy
  - shellcheck
