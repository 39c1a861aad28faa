sources += files('interpreter.cpp', 'scalar.cpp', 'scalar_operators.cpp', 'walk.cpp', 'onednn_disabled.cpp')
