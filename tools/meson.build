subdir('soak')
subdir('accuracy')
