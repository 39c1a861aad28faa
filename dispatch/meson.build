sources += files(
  'backends.cpp',
  'cache.cpp',
  'cpu.cpp',
  'entry_points.cpp',
  'execute.cpp',
  'inspect.cpp',
  'kernel.cpp',
  'overlap.cpp',
  'process.cpp',
  'report.cpp',
  'settings.cpp',
  'signature.cpp',
  'threads.cpp',
  'tolerance.cpp',
  'verify.cpp',
)
subdir('c_api')
