project('consumer', 'cpp', default_options: ['cpp_std=c++20'])

executable('example', 'example.cpp', dependencies: dependency('eltjit'))
