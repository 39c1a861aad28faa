# The newer set of dependencies. Build against it with: meson setup build -Ddeps_prefix="$CONDA_PREFIX"
name: eltjit
channels:
  - conda-forge
  - nodefaults
dependencies:
  - dlpack=1.*
  - onednn=3.*=omp*
  - xbyak=7.*
