sources += files('code.cpp', 'lanes.cpp', 'legalise.cpp', 'legalise_avx2.cpp', 'legalise_avx512.cpp', 'operations.cpp', 'places.cpp')
