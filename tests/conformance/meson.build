fixture_lib = static_library(
  'conformance_fixture',
  'fixture.cpp',
  dependencies: [support_dep, gtest_dep],
  override_options: test_options,
)
fixture_dep = declare_dependency(link_whole: fixture_lib, dependencies: [support_dep, gtest_dep])
# These files only set up calls, and optimising them would triple their build time.
conformance_options = ['optimization=0']

conformance_test = executable(
  'conformance_test',
  'derivatives_test.cpp',
  'differences_test.cpp',
  'extents_test.cpp',
  'frameworks_test.cpp',
  'gradients_test.cpp',
  'integers_test.cpp',
  'layouts_test.cpp',
  'memory_test.cpp',
  'numbers_test.cpp',
  'programs_test.cpp',
  'random_test.cpp',
  'reductions_test.cpp',
  'sums_test.cpp',
  'tables_test.cpp',
  'tuples_test.cpp',
  'types_test.cpp',
  'views_test.cpp',
  'windows_test.cpp',
  'worst_cases_test.cpp',
  onednn_dep.found() ? ['onednn_test.cpp'] : [],
  cpp_pch: '../../pch/tests.hpp',
  dependencies: [fixture_dep, soak_dep],
  override_options: conformance_options,
)
test('conformance', conformance_test, suite: 'kernels', env: {'OMP_WAIT_POLICY': 'passive'}, timeout: 300)

if onednn_dep.found()
  other_onednn_test = executable(
    'other_onednn_test',
    'other_onednn_test.cpp',
    dependencies: [support_dep, gtest_dep],
    override_options: conformance_options,
  )
  test('other_onednn', other_onednn_test)
endif

scale_test = executable('scale_test', 'scale_test.cpp', dependencies: fixture_dep, override_options: test_options)
test('scale', scale_test, suite: 'heavy', is_parallel: false, timeout: 300)

# Hundreds of run-time sizes; a saved centre of few points; and a saved sum that would have padding.
foreach seed : ['770010532', '770018049', '770030998']
  test('soak seed ' + seed, soak, args: ['--seed', seed, '--count', '1'], suite: 'heavy')
endforeach
test('soak command', soak, args: ['--seed', '1000000', '--count', '100', '--large', '0'])
