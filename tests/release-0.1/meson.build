# Programs written against release 0.1, and that release's C header. They pass with it, and must pass with every
# later one: never change them to make them pass.
release = {'link_language': 'cpp', 'override_options': test_options + ['c_std=c99']}

interop_args = '-DWITH_ONEDNN=@0@'.format(onednn_dep.found().to_int())
programs = {
  'C++': executable(
    'program_cpp',
    'program.cpp',
    cpp_args: interop_args,
    dependencies: [eltjit_dep, onednn_dep],
    kwargs: release,
  ),
  'C': executable('program_c', 'program.c', dependencies: eltjit_dep, kwargs: release),
  # As a binary built then has them: the old constants, structs and prototypes.
  'C, with its own header': executable(
    'program_c_binary',
    'program.c',
    include_directories: 'include',
    link_with: eltjit_lib,
    kwargs: release,
  ),
}
foreach name, program : programs
  test('release 0.1 in ' + name, program)
endforeach
test(
  'release 0.1 in C++, with its environment variables',
  programs['C++'],
  env: {
    'ELTJIT_MAX_BACKEND': 'avx2',
    'ELTJIT_CACHE_BYTES': '1000000',
    'ELTJIT_VERBOSE': '1',
    'ELTJIT_VERIFY': '1',
    'ELTJIT_PERF_MAP': '0',
  },
  timeout: 120,
)
