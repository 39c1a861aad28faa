add_languages('c', native: false)
c_api_test = executable(
  'c_api_test',
  'c_api_test.c',
  c_args: ['-pedantic-errors'],
  dependencies: [eltjit_dep, threads_dep],
  link_language: 'cpp',
  override_options: ['c_std=c99'],
)
test('c_api', c_api_test)
