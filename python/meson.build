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
# NumPy's must come before Python's own, among which Debian keeps those of its NumPy 1.
header_deps = [python.dependency(include_type: 'system'), declare_dependency(compile_args: header_args)]

nanobind_lib = static_library(
  'nanobind',
  folders[0] / 'nb_combined.cpp',
  cpp_args: ['-fno-strict-aliasing', '-w'],
  dependencies: header_deps,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

# It exports nothing of the library: a process may hold another eltjit.
python.extension_module(
  '_core',
  'native/arrays.cpp',
  'native/dispatcher.cpp',
  'native/kernel.cpp',
  'native/launch.cpp',
  'native/module.cpp',
  'native/program.cpp',
  'native/pytorch.cpp',
  'native/routine.cpp',
  include_directories: includes,
  dependencies: [header_deps, library_deps],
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
  exclude_directories: ['__pycache__', '_graph/__pycache__', '_numpy/__pycache__', '_torch/__pycache__', '_tracing/__pycache__'],
)
