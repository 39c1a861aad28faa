# None of this code is timed, and its headers are slow to optimise.
cli_options = ['optimization=0']

request_sources = files('expression.cpp', 'request.cpp', 'scanner.cpp', 'tensor_spec.cpp')
request_dep = declare_dependency(
  link_with: static_library('cli_request', request_sources, dependencies: internal_dep, override_options: cli_options),
  dependencies: internal_dep,
)

command = executable(
  'eltjit',
  'commands.cpp',
  'disassemble.cpp',
  'main.cpp',
  'neighbours.cpp',
  cpp_args: '-DELTJIT_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [
    request_dep,
    bench_harness_dep,
    dependency('CLI11'),
    dependency('nlohmann_json'),
    cpp.find_library('Zydis', has_headers: 'Zydis/Zydis.h'),
  ],
  override_options: cli_options,
  install: true,
)
