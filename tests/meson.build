gtest_dep = dependency('gtest_main')
# Test code is compiled far more often than it is the bottleneck of a run.
test_options = [get_option('b_sanitize') == 'none' ? 'optimization=1' : 'optimization=0']

subdir('core')
subdir('jit')
subdir('math')
subdir('conformance')
subdir('dispatch')
subdir('api')
subdir('c_api')
subdir('releases')
if with_command
  subdir('cli')
endif
if get_option('fuzz')
  subdir('fuzz')
endif
