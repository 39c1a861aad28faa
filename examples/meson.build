subdir('operators')
if onednn_dep.found()
  se_block = executable('se_block', 'se_block.cpp', dependencies: [eltjit_dep, onednn_dep], override_options: test_options)
  test('example_se_block', se_block, timeout: 120)
endif
