# The eltjit command uses the harness too.
subdir('harness')

if get_option('bench')
  executable('eltjit-demo', 'demo.cpp', dependencies: bench_harness_dep)
  subdir('suite')
endif
