# Only these loops are built for a wider ISA, and they are called only where the CPU has it.
stream_loops = []
foreach isa : ['avx2', 'avx512f']
  stream_loops += static_library(
    'stream_loops_' + isa,
    'stream_loops.cpp',
    cpp_args: ['-m' + isa, '-mprfchw'],
    include_directories: includes,
    # A limit must be one in any build.
    override_options: ['optimization=3'],
  )
endforeach

harness_deps = [internal_dep, dependency('fmt')]
bench_harness_dep = declare_dependency(
  link_with: static_library(
    'bench_harness',
    'buffers.cpp',
    'check.cpp',
    'comparison.cpp',
    'geometry.cpp',
    'limit.cpp',
    'onednn.cpp',
    'onednn_primitives.cpp',
    'tape.cpp',
    'timer.cpp',
    link_with: stream_loops,
    dependencies: harness_deps,
  ),
  dependencies: harness_deps,
)
