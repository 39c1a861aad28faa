sources += files(
  'emit/entries.cpp',
  'emit/frame.cpp',
  'generate.cpp',
  'lower/lower.cpp',
  'lower/routine.cpp',
  'lower/tile.cpp',
  'plan/body.cpp',
  'plan/describe.cpp',
  'plan/loops.cpp',
  'plan/plan.cpp',
  'plan/region.cpp',
  'plan/staging.cpp',
  'plan/summation.cpp',
  'plan/tiling.cpp',
  'plan/traffic.cpp',
  'size.cpp',
  'tuning.cpp',
)
sources += files('division.cpp', 'narrowing.cpp', 'operators.cpp', 'random.cpp')
subdir('emit')
subdir('lower')
subdir('math')
subdir('runtime')
subdir('vector')
