# Not the release's number. It rises only when the layout of a C++ class changes.
abi_version = '2'
# The file's name begins with the soname, as ldconfig and packagers expect.
library_version = abi_version + '.' + meson.project_version().substring(2)

eltjit_lib = library(
  'eltjit',
  objects: internal_lib.extract_all_objects(recursive: false),
  dependencies: library_deps,
  link_language: 'cpp',
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  link_depends: 'exports.map',
  version: library_version,
  soversion: abi_version,
  install: true,
)
eltjit_dep = declare_dependency(
  link_with: eltjit_lib,
  link_args: prefix_link_args,
  include_directories: include_directories('../include'),
)
meson.override_dependency('eltjit', eltjit_dep)

install_subdir('../include/eltjit', install_dir: get_option('includedir'))

# What a program that links the static library must link as well.
static_link_args = prefix_link_args + (onednn_dep.found() ? ['-ldnnl'] : [])
static_link_args += ['-fopenmp', '-pthread', '-ldl', '-lstdc++', '-lm']
link_args = ['-L${libdir}', '-leltjit'] + prefix_link_args
static_only = get_option('default_library') == 'static'

import('pkgconfig').generate(
  name: 'eltjit',
  description: 'Machine code for elementwise tensor operations, generated at run time',
  libraries: link_args + (static_only ? static_link_args : []),
  libraries_private: static_link_args,
)

cmake_dir = get_option('libdir') / 'cmake' / 'eltjit'
cmake_values = {
  'VERSION': meson.project_version(),
  'LIBRARY_VERSION': library_version,
  'ABI_VERSION': abi_version,
  'CMAKE_DIR': get_option('prefix') / cmake_dir,
  'INCLUDE_DIR': get_option('prefix') / get_option('includedir'),
  'SHARED_LINK_ARGS': ';'.join(prefix_link_args),
  'STATIC_LINK_ARGS': ';'.join(static_link_args),
}
foreach name : ['eltjit-config.cmake', 'eltjit-config-version.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    configuration: cmake_values,
    format: 'cmake@',
    install_dir: cmake_dir,
  )
endforeach
