# The tools of scripts/build-wheel, which adds the version of Python.
name: eltjit-wheel
channels:
  - conda-forge
  - nodefaults
dependencies:
  - binutils
  - gxx_linux-64=14.*
  - libgomp
  - patchelf
  - pip
  - sysroot_linux-64=2.28
  - xbyak=7.*
