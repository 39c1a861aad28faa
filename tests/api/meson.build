# These see the library as a user does: through the installed headers and the exported names.
api_sources = files('dlpack_test.cpp', 'tag_test.cpp')
if onednn_dep.found()
  api_sources += files('dnnl_test.cpp')
  configure_file(
    output: 'dnnl_tag_list.inc',
    command: [import('python').find_installation(), files('list_tags.py'), cpp.cmd_array(), prefix_args],
    capture: true,
  )
endif

test(
  'interop',
  executable(
    'interop_test',
    api_sources,
    dependencies: [eltjit_dep, gtest_dep, onednn_dep],
    override_options: test_options,
  ),
)
