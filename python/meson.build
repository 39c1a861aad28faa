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
# From 3.12 on, nanobind can keep to the stable ABI.
is_stable = python.language_version().version_compare('>=3.12') and python.get_variable('Py_GIL_DISABLED', 0) == 0
stable_abi = is_stable ? {'limited_api': '3.12'} : {}
header_args += is_stable ? ['-DPy_LIMITED_API=0x030c0000'] : []

python_dep = python.dependency(include_type: 'system', required: false)
if not python_dep.found() or not cpp.has_header('Python.h', dependencies: python_dep)
  error('The headers of Python are missing. Install python3-dev (Debian, Ubuntu) or python3-devel (Fedora).')
endif
# NumPy's must come before Python's own, among which Debian keeps those of its NumPy 1.
header_deps = [python_dep, declare_dependency(compile_args: header_args)]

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
  kwargs: stable_abi,
)

install_subdir(
  'eltjit',
  install_dir: python.get_install_dir(pure: false),
  install_tag: 'python-runtime',
  exclude_directories: ['__pycache__', '_graph/__pycache__', '_numpy/__pycache__', '_torch/__pycache__', '_tracing/__pycache__'],
)
