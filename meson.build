project(
  'eltjit',
  'cpp',
  version: '0.3.0',
  meson_version: '>=0.61',
  default_options: ['cpp_std=c++20', 'buildtype=release', 'warning_level=2', 'default_library=both'],
)

cpp = meson.get_compiler('cpp')
includes = include_directories('.', 'include')
# Results are rounded as written, in the reference backends too.
add_project_arguments('-ffp-contract=off', language: 'cpp')
# A parent project's own standard may be an older one.
cpp20 = ['cpp_std=c++20']

deps_prefix = get_option('deps_prefix')
prefix_args = []
prefix_link_args = []
prefix_dirs = []
if deps_prefix != ''
  prefix_dirs = [deps_prefix / 'lib']
  prefix_args = ['-isystem' + deps_prefix / 'include']
  # Its oneDNN may need the newer C++ runtime that lies beside it.
  prefix_link_args = ['-L' + prefix_dirs[0], '-Wl,-rpath,' + prefix_dirs[0]]
  add_project_arguments(prefix_args, language: 'cpp')
  add_project_link_arguments(prefix_link_args, language: 'cpp')
endif

if not cpp.has_header('xbyak/xbyak.h', args: prefix_args)
  error('The headers of Xbyak are missing. Install libxbyak-dev (Debian, Ubuntu), or conda-forge\'s xbyak and set deps_prefix.')
endif
openmp_dep = dependency('openmp')
threads_dep = dependency('threads')
onednn_dep = cpp.find_library(
  'dnnl',
  dirs: prefix_dirs,
  has_headers: 'dnnl.hpp',
  header_args: prefix_args,
  required: get_option('onednn'),
)
# Before glibc 2.34, dlopen is in a library of its own.
dl_dep = cpp.find_library('dl')
library_deps = [openmp_dep, threads_dep, dl_dep, onednn_dep]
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
  # A large frame must not step over the guard page of a host's small stack.
  cpp_args: library_args + ['-fstack-clash-protection'],
  cpp_pch: 'pch/standard.hpp',
  include_directories: includes,
  dependencies: library_deps,
  gnu_symbol_visibility: 'inlineshidden',
  override_options: cpp20,
  pic: true,
)
internal_dep = declare_dependency(
  link_with: internal_lib,
  compile_args: library_args,
  include_directories: includes,
  dependencies: library_deps,
)

if get_option('python')
  subdir('python')
  subdir_done()
endif

# The installed library, made of the same objects: eltjit_lib and eltjit_dep.
subdir('packaging')

if not meson.is_subproject()
  # The benchmarks compare with oneDNN, and the eltjit command shares their harness.
  with_command = get_option('tools') and onednn_dep.found()
  if with_command or (get_option('bench') and onednn_dep.found())
    subdir('bench')
  endif
  # Some tests share code with the developer tools.
  if get_option('tools') or get_option('tests')
    subdir('tests/support')
    subdir('tools')
  endif
  if get_option('tests')
    subdir('tests')
    subdir('examples')
  endif
endif
