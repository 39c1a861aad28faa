math_test = executable(
  'math_test',
  'bounds_test.cpp',
  'exact_test.cpp',
  'kernels.cpp',
  dependencies: [accuracy_dep, gtest_dep],
  override_options: test_options,
)
test('math', math_test, suite: 'kernels', timeout: 120)
