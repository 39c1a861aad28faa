core_test_sources = files(
  'desc_test.cpp',
  'placement_test.cpp',
  'program_test.cpp',
  'reductions_test.cpp',
  'tables_test.cpp',
  'types_test.cpp',
  'views_test.cpp',
)
# It replaces operator new, as the sanitizers do.
if get_option('b_sanitize') == 'none'
  core_test_sources += files('allocation_test.cpp')
endif
core_test = executable(
  'core_test',
  core_test_sources,
  cpp_args: '-DELTJIT_SOURCE_DIR="@0@"'.format(meson.project_source_root()),
  cpp_pch: '../../pch/tests.hpp',
  dependencies: [internal_dep, gtest_dep],
  override_options: ['optimization=0'],
)
test('core', core_test)
