python = import('python').find_installation()

# As system headers, and by flag: meson refuses an include directory that lies in a virtual environment here.
folders = run_command(
  python,
  '-c',
  'import nanobind, numpy; print(nanobind.source_dir(), nanobind.include_dir(), numpy.get_include(), sep="\\n")',
  check: true,
).stdout().strip().split('\n')
header_args = ['-DNDEBUG', '-DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION']
foreach folder : [folders[1], folders[1] / '../ext/robin_map/include', folders[2]]
  header_args += '-isystem' + folder
endforeach
headers_dep = declare_dependency(compile_args: header_args, dependencies: python.dependency(include_type: 'system'))

nanobind_lib = static_library(
  'nanobind',
  folders[0] / 'nb_combined.cpp',
  cpp_args: ['-fno-strict-aliasing', '-w'],
  dependencies: headers_dep,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

# It sees the public headers alone, and exports nothing of the library: a process may hold another eltjit.
python.extension_module(
  '_core',
  'native/dispatcher.cpp',
  'native/module.cpp',
  include_directories: '../include',
  dependencies: [headers_dep, library_deps],
  link_with: [internal_lib, nanobind_lib],
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'native/exports.map',
  link_depends: 'native/exports.map',
  install: true,
  subdir: 'eltjit',
)

install_subdir(
  'eltjit',
  install_dir: python.get_install_dir(pure: false),
  install_tag: 'python-runtime',
  exclude_directories: ['__pycache__', 'torch/__pycache__'],
)
