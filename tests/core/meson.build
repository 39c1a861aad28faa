core_test = executable(
  'core_test',
  'desc_test.cpp',
  'placement_test.cpp',
  'program_test.cpp',
  dependencies: [internal_dep, gtest_dep],
  override_options: ['optimization=0'],
)
test('core', core_test)
