sources += files(
  'angles.cpp',
  'binary.cpp',
  'exponential.cpp',
  'functions.cpp',
  'gates.cpp',
  'hyperbolic.cpp',
  'native.cpp',
  'power.cpp',
  'saturating.cpp',
  'trigonometric.cpp',
)
