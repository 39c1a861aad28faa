sources += files('interpreter.cpp', 'range.cpp', 'scalar.cpp', 'scalar_operators.cpp', 'schedule.cpp', 'totals.cpp', 'walk.cpp')
sources += files(onednn_dep.found() ? 'onednn.cpp' : 'onednn_disabled.cpp')
