sources += files(
  'access.cpp',
  'borders.cpp',
  'geometry.cpp',
  'indexed.cpp',
  'lower.cpp',
  'mover.cpp',
  'partials.cpp',
  'routine.cpp',
  'tile.cpp',
)
