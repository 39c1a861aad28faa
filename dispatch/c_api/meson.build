sources += files('boundary.cpp', 'descs.cpp', 'kernels.cpp', 'names.cpp', 'programs.cpp')
