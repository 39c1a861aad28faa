math_test = executable(
  'math_test',
  'bounds_test.cpp',
  'exact_test.cpp',
  'kernels.cpp',
  'power_test.cpp',
  'underflow_test.cpp',
  dependencies: [accuracy_dep, gtest_dep],
  override_options: test_options,
)
test('math', math_test, suite: 'kernels', timeout: 120)
