sources += files('conversions.cpp', 'division.cpp', 'narrowing.cpp', 'operators.cpp', 'random.cpp', 'reducers.cpp')
