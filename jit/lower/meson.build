sources += files('access.cpp', 'conversions.cpp', 'mover.cpp', 'places.cpp')
