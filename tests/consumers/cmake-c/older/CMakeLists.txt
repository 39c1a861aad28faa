enable_language(CXX)
set(CMAKE_CXX_STANDARD 14)
add_executable(example14 example.cpp)
target_link_libraries(example14 PRIVATE eltjit::c)
