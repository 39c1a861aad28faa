foreach name : ['elementwise_add', 'elementwise_min', 'elementwise_mul', 'full', 'tanh']
  test('example_' + name, executable(name, name + '.cpp', dependencies: eltjit_dep, override_options: test_options))
endforeach
