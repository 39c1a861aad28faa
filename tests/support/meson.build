support_lib = static_library(
  'eltjit_test_support',
  'backends.cpp',
  'bare_call.cpp',
  'emulator.cpp',
  'guarded_memory.cpp',
  'tensor.cpp',
  dependencies: internal_dep,
  override_options: cpp20 + ['optimization=2'],
  build_by_default: false,
)
support_dep = declare_dependency(link_with: support_lib, dependencies: internal_dep)
