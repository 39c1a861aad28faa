cmake_minimum_required(VERSION 3.16)
project(consumer CXX)

find_package(eltjit 0.1 REQUIRED)
add_executable(example example.cpp)
target_link_libraries(example PRIVATE eltjit::eltjit)
