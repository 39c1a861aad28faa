# What the Python package's tests and benchmark need. scripts/quickstart installs it.
name: eltjit-python
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch-cpu=2.13.*=cpu_mkl*
  - libblas=*=*mkl
  - matplotlib-base
  - meson-python
  - nanobind=2.*
  - numexpr
  - pip
  - pytest
  - torchvision
  - tqdm
  - transformers=5.*
