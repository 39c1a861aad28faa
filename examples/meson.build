subdir('operators')

# The C++ of docs/recipes.md, so that the page cannot go out of date.
configure_file(
  input: '../docs/recipes.md',
  output: 'recipes.inc',
  command: ['sed', '-n', '/^```cpp$/,/^```$/{/^```/!p}', '@INPUT@'],
  capture: true,
)

# Each with the arguments of its test.
examples = {'recipes': [], 'decoder': ['70'], 'training': []}
if onednn_dep.found()
  examples += {'mobilenet_block': ['2'], 'se_block': [], 'transformer_block': ['2', '20']}
endif
foreach name, arguments : examples
  example = executable(
    name,
    name + '.cpp',
    include_directories: '..',
    dependencies: [eltjit_dep, onednn_dep],
    override_options: test_options,
  )
  test('example_' + name, example, args: arguments, timeout: 120)
endforeach
