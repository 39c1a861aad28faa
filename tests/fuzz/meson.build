# CXX=clang++ meson setup build-fuzz -Dfuzz=true && ninja -C build-fuzz tests/fuzz/tag_fuzzer
# build-fuzz/tests/fuzz/tag_fuzzer -max_total_time=600 -dict=tests/fuzz/tag.dict
fuzz_args = ['-fsanitize=fuzzer,address,undefined', '-fno-sanitize-recover=all']
fuzz_compile_args = fuzz_args + library_args + ['-gline-tables-only', '-D_GLIBCXX_ASSERTIONS']

fuzzed_lib = static_library(
  'eltjit_fuzzed',
  sources,
  cpp_args: fuzz_compile_args,
  include_directories: includes,
  dependencies: library_deps,
  override_options: test_options,
)
fuzzed_dep = declare_dependency(
  link_with: fuzzed_lib,
  compile_args: fuzz_compile_args,
  link_args: fuzz_args,
  include_directories: includes,
  dependencies: library_deps,
)

foreach name : ['tag_fuzzer', 'desc_fuzzer', 'program_fuzzer']
  executable(name, name + '.cpp', 'entry.cpp', dependencies: fuzzed_dep, override_options: test_options)
endforeach

if with_command
  executable(
    'expression_fuzzer',
    'expression_fuzzer.cpp',
    'entry.cpp',
    request_sources,
    dependencies: fuzzed_dep,
    override_options: test_options,
  )
endif
