sources += files('allocate.cpp', 'avx2.cpp', 'avx512.cpp', 'encoder.cpp', 'instructions.cpp', 'realign.cpp', 'uses.cpp', 'widths.cpp')
