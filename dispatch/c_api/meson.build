sources += files('boundary.cpp', 'descs.cpp', 'kernels.cpp', 'programs.cpp')
