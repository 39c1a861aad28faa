subdir('soak')
subdir('accuracy')
if with_command
  subdir('cli')
endif
