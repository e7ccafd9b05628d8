# `coli build` drives this through cmake-js.
cmake_minimum_required(VERSION 3.16)
project(coli C)

add_subdirectory(native)
