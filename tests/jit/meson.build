test(
  'generator',
  executable(
    'generator_test',
    'allocate_test.cpp',
    'plan_test.cpp',
    'routine_test.cpp',
    dependencies: [internal_dep, gtest_dep],
    override_options: test_options,
  ),
)
