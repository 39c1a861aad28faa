test(
  'command syntax',
  executable(
    'request_test',
    'request_test.cpp',
    dependencies: [request_dep, gtest_dep],
    override_options: ['optimization=0'],
  ),
)
test('command', import('python').find_installation(), args: [files('command_test.py'), command], timeout: 120)
