sources += files('access.cpp', 'geometry.cpp', 'lower.cpp', 'mover.cpp', 'partials.cpp', 'routine.cpp', 'tile.cpp')
