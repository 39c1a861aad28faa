# Optional rivals. glibc has a vector tanh since 2.35.
libmvec_dep = cpp.find_library('mvec', required: false)
with_libmvec = libmvec_dep.found() and cpp.has_function('_ZGVdN8v_tanhf', dependencies: libmvec_dep)
sleef_dep = dependency('sleef', required: false)

compiled_rivals = static_library(
  'compiled_rivals',
  'plain_chains.cpp',
  'plain_operators.cpp',
  'vector_math.cpp',
  cpp_args: [
    '-O3',
    '-march=native',
    '-mf16c',
    # Neither changes a result, and both let the compiler vectorise.
    '-fno-math-errno',
    '-fno-trapping-math',
    '-DELTJIT_WITH_LIBMVEC=@0@'.format(with_libmvec.to_int()),
    '-DELTJIT_WITH_SLEEF=@0@'.format(sleef_dep.found().to_int()),
  ],
  dependencies: [bench_harness_dep, libmvec_dep, sleef_dep],
  build_by_default: false,
)

bench = executable(
  'eltjit-bench',
  'chain_rows.cpp',
  'chains.cpp',
  'extent_rows.cpp',
  'function_rows.cpp',
  'main.cpp',
  'memory_rows.cpp',
  'onednn_reductions.cpp',
  'onednn_steps.cpp',
  'operator_rows.cpp',
  'overhead_rows.cpp',
  'reduction_rows.cpp',
  'report.cpp',
  'sweep_rows.cpp',
  'table_rows.cpp',
  'type_rows.cpp',
  'window_rows.cpp',
  'workload.cpp',
  # These files only declare rows and report them, so a quick build matters more.
  override_options: ['optimization=1'],
  cpp_args: '-DELTJIT_COMPILER="@0@ @1@"'.format(cpp.get_id(), cpp.version()),
  cpp_pch: '../../pch/standard.hpp',
  link_with: compiled_rivals,
  dependencies: [bench_harness_dep, dependency('benchmark'), dependency('CLI11'), dependency('nlohmann_json')],
  build_by_default: false,
)
benchmark('eltjit-bench', bench, timeout: 1800)
