soak_lib = static_library(
  'eltjit_soak',
  'buffers.cpp',
  'check.cpp',
  'oracle.cpp',
  'random_case.cpp',
  'random_graph.cpp',
  'random_tensors.cpp',
  'subject.cpp',
  dependencies: support_dep,
  override_options: ['optimization=2'],
  build_by_default: false,
)
soak_dep = declare_dependency(link_with: soak_lib, dependencies: support_dep)

soak = executable(
  'eltjit-soak',
  'main.cpp',
  dependencies: [soak_dep, dependency('CLI11')],
  # Nearly all of this file's compile time is CLI11's.
  override_options: ['optimization=0'],
)
