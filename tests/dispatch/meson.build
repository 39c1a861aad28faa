is_plain_build = get_option('b_sanitize') == 'none'
many_threads = {'OMP_NUM_THREADS': '16', 'OMP_WAIT_POLICY': 'passive'}
program = {'dependencies': [support_dep, gtest_dep], 'override_options': test_options}

dispatch_test = executable(
  'dispatch_test',
  'abi_test.cpp',
  'arguments_test.cpp',
  'cache_test.cpp',
  'choice_test.cpp',
  'extents_test.cpp',
  'float_mode_test.cpp',
  'memory_test.cpp',
  'openmp_test.cpp',
  'process_test.cpp',
  'stack_test.cpp',
  'verify_test.cpp',
  cpp_pch: '../../pch/tests.hpp',
  kwargs: program,
)
# A sanitizer's allocator reserves terabytes, and can be left locked by a fork. Its frames are larger, too.
plain_only = 'Limits.*:Stack.*:Fork.WhileOtherThreads*'
test(
  'dispatch',
  dispatch_test,
  args: '--gtest_filter=-Abi.*:Memory.*:WithoutAvx2.*:' + plain_only,
  env: many_threads,
  timeout: 120,
)
test('abi', dispatch_test, args: '--gtest_filter=Abi.*:Function.*:Choice.*', suite: 'kernels', timeout: 120)
test('threads', executable('threads_test', 'threads_test.cpp', kwargs: program), suite: 'threads', timeout: 120)

if is_plain_build
  test('limits', dispatch_test, args: '--gtest_filter=' + plain_only, timeout: 120)
  test('memory', dispatch_test, args: '--gtest_filter=Memory.*', suite: 'heavy', timeout: 600)
  test('allocation', executable('allocation_test', 'allocation_test.cpp', kwargs: program))
  test(
    'without_avx2',
    find_program('qemu-x86_64'),
    args: ['-cpu', 'Nehalem', dispatch_test, '--gtest_filter=WithoutAvx2.*:Choice.*:Function.*'],
    timeout: 120,
  )

  plugin = shared_module('plugin', 'plugin.cpp', cpp_args: library_args, dependencies: eltjit_dep)
  unload_test = executable(
    'unload_test',
    'unload_test.cpp',
    cpp_args: '-DPLUGIN_PATH="@0@"'.format(plugin.full_path()),
    dependencies: [gtest_dep, dl_dep],
    override_options: test_options,
  )
  test('unload', unload_test, depends: plugin, env: many_threads, timeout: 120)
  late_load = executable(
    'late_load',
    'late_load.cpp',
    dependencies: [openmp_dep, dl_dep],
    override_options: test_options,
  )
  test('late_load', late_load, args: plugin, env: many_threads, timeout: 120)

  # Unoptimized, so that Xbyak's inline functions are symbols that the linker could mix up.
  host_xbyak = static_library('host_xbyak', 'host_xbyak.cpp', override_options: 'optimization=0')
  foreach order, libraries : {'host_first': [host_xbyak, internal_lib], 'host_last': [internal_lib, host_xbyak]}
    name = 'two_xbyaks_' + order
    host = executable(
      name,
      'two_xbyaks.cpp',
      link_whole: libraries,
      include_directories: includes,
      dependencies: library_deps,
    )
    test(name, host)
  endforeach
  test('symbols', find_program('check-symbols'), args: [internal_lib, eltjit_lib])
endif
