sources += files('division.cpp', 'narrowing.cpp', 'operators.cpp', 'random.cpp')
