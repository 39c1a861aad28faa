test(
  'generator',
  executable(
    'generator_test',
    'allocate_test.cpp',
    'phases_test.cpp',
    'plan_test.cpp',
    'routine_test.cpp',
    'shapes_test.cpp',
    'size_test.cpp',
    'threads_test.cpp',
    'traffic_test.cpp',
    cpp_pch: '../../pch/tests.hpp',
    dependencies: [internal_dep, gtest_dep],
    override_options: test_options,
  ),
)

if with_command
  test(
    'golden plans',
    executable(
      'golden_test',
      'golden_test.cpp',
      cpp_args: '-DGOLDEN_DIRECTORY="@0@"'.format(meson.current_source_dir() / 'golden'),
      dependencies: [request_dep, gtest_dep],
      override_options: test_options,
    ),
  )
endif
