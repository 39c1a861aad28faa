sources += files('exponential.cpp', 'gates.cpp', 'saturating.cpp')
