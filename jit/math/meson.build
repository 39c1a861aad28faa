sources += files(
  'binary.cpp',
  'exponential.cpp',
  'functions.cpp',
  'gates.cpp',
  'native.cpp',
  'power.cpp',
  'saturating.cpp',
  'trigonometric.cpp',
)
