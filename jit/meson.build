sources += files(
  'division.cpp',
  'generate.cpp',
  'narrowing.cpp',
  'operators.cpp',
  'random.cpp',
  'size.cpp',
  'tuning.cpp',
)
sources += files('emit/entries.cpp', 'emit/frame.cpp', 'emit/numbers.cpp')
sources += files('lower/geometry.cpp', 'lower/lower.cpp', 'lower/partials.cpp', 'lower/routine.cpp', 'lower/tile.cpp')
subdir('emit')
subdir('lower')
subdir('math')
subdir('plan')
subdir('runtime')
subdir('vector')
