subdir('operators')
