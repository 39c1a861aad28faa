sources += files('code_memory.cpp', 'stub.cpp')
