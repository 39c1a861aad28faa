project(
  'eltjit',
  'cpp',
  version: '0.1.0',
  meson_version: '>=0.61',
  default_options: ['cpp_std=c++20', 'buildtype=release', 'warning_level=2'],
)

cpp = meson.get_compiler('cpp')
includes = include_directories('.', 'include')
# Results are rounded as written, in the reference backends too.
add_project_arguments('-ffp-contract=off', language: 'cpp')

openmp_dep = dependency('openmp')
threads_dep = dependency('threads')
onednn_dep = cpp.find_library('dnnl', has_headers: 'dnnl.hpp', required: get_option('onednn'))
library_deps = [openmp_dep, threads_dep, onednn_dep]
library_args = ['-DELTJIT_WITH_ONEDNN=@0@'.format(onednn_dep.found().to_int())]

sources = []
subdir('core')
subdir('jit')
subdir('ref')
subdir('dispatch')

# Tests and tools link this, and so reach names that the installed library hides.
internal_lib = static_library(
  'eltjit_internal',
  sources,
  cpp_args: library_args,
  include_directories: includes,
  dependencies: library_deps,
  gnu_symbol_visibility: 'inlineshidden',
  pic: true,
)
internal_dep = declare_dependency(
  link_with: internal_lib,
  compile_args: library_args,
  include_directories: includes,
  dependencies: library_deps,
)

subdir('tools')
subdir('tests')
subdir('examples')
subdir('bench')
