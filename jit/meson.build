sources += files('vector_code.cpp')
sources += files('operators.cpp')
subdir('math')
