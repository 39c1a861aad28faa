# For each release, programs that follow its docs, and its C header. They pass with it, and must pass with every
# later one: never change them to make them pass. python/tests runs those in Python.
frozen = {'link_language': 'cpp', 'override_options': test_options + ['c_std=c99']}

foreach release : ['0.1', '0.2']
  suffix = release.underscorify()
  programs = {
    'C++': executable(
      'program_cpp_' + suffix,
      release / 'program.cpp',
      cpp_args: '-DWITH_ONEDNN=@0@'.format(onednn_dep.found().to_int()),
      dependencies: [eltjit_dep, onednn_dep],
      kwargs: frozen,
    ),
    'C': executable('program_c_' + suffix, release / 'program.c', dependencies: eltjit_dep, kwargs: frozen),
    # As a binary built then has them: the old constants, structs and prototypes.
    'C, with its own header': executable(
      'program_c_binary_' + suffix,
      release / 'program.c',
      include_directories: release / 'include',
      link_with: eltjit_lib,
      kwargs: frozen,
    ),
  }
  foreach name, program : programs
    test(f'release @release@ in @name@', program)
  endforeach
  test(
    f'release @release@ in C++, with its environment variables',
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
endforeach
