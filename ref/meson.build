sources += files('interpreter.cpp', 'scalar.cpp', 'scalar_operators.cpp', 'walk.cpp')
sources += files(onednn_dep.found() ? 'onednn.cpp' : 'onednn_disabled.cpp')
