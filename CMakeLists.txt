# `coli build` drives this through cmake-js.
cmake_minimum_required(VERSION 3.19)
project(coli C)

add_subdirectory(native)
