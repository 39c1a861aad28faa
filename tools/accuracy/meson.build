# The tests share the measuring.
accuracy_lib = static_library(
  'eltjit_accuracy',
  'claims.cpp',
  'inputs.cpp',
  'measure.cpp',
  cpp_args: '-fno-trapping-math',  # Lets loops with comparisons vectorise.
  dependencies: support_dep,
)
accuracy_dep = declare_dependency(link_with: accuracy_lib, dependencies: support_dep)

executable(
  'eltjit-accuracy',
  'main.cpp',
  dependencies: [accuracy_dep, dependency('CLI11')],
  override_options: ['optimization=0'],
)
