# From version 22, clang-tidy skips system headers, which makes it several times faster than Debian's.
name: eltjit-linters
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-tools=22.*
  - clang-22
  - mypy
  - numpy
  - python=3.12
  - ruff
  - llvm-openmp=22.*
  - pip
  - pip:
      - import-linter==2.*
