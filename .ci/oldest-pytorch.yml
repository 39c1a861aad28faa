# The oldest PyTorch that the package supports. Its Python is Debian's version, so that one wheel serves both.
name: eltjit-oldest-pytorch
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pytorch-cpu=2.13.*=cpu_mkl*
  - libblas=*=*mkl
  - pip
  - pytest
