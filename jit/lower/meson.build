sources += files('access.cpp', 'conversions.cpp')
