sources += files('allocate.cpp', 'avx2.cpp', 'avx512.cpp', 'encoder.cpp', 'entries.cpp', 'frame.cpp')
sources += files('instructions.cpp', 'numbers.cpp', 'realign.cpp', 'uses.cpp', 'widths.cpp')
