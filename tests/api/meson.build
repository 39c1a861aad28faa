# These see the library as a user does: through the installed headers and the exported names.
api_sources = files('dlpack_test.cpp')
if onednn_dep.found()
  api_sources += files('dnnl_test.cpp')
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
