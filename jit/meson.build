sources += files('vector_code.cpp')
