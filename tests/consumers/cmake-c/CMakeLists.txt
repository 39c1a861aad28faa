cmake_minimum_required(VERSION 3.16)
project(consumer C)

find_package(eltjit 0.1 REQUIRED)
add_executable(example program.c)
target_link_libraries(example PRIVATE eltjit::eltjit)

add_subdirectory(older)
