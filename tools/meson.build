subdir('soak')
