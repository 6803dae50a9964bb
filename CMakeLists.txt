cmake_minimum_required(VERSION 3.25)
project(millrace VERSION 0.1.0 LANGUAGES CXX
  DESCRIPTION "Runs chains of image stages over huge images on any OpenCL device")

option(MILLRACE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(MILLRACE_PYTHON "Build the Python package; needs nanobind" OFF)
option(MILLRACE_WERROR "Treat compiler warnings as errors" OFF)
option(MILLRACE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(MILLRACE_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(MILLRACE_FUZZ "Build the fuzzer, with the sanitizers; needs clang" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/dependencies.cmake)
include(cmake/modules.cmake)

add_subdirectory(pipeline)
add_subdirectory(kernels)
add_subdirectory(stages)
if(PROJECT_IS_TOP_LEVEL OR MILLRACE_TESTS)
  # Only the command uses these, so a subproject needs none of their packages.
  add_subdirectory(pipeline/server)
  add_subdirectory(pipeline/slurm)
  add_subdirectory(tools)
endif()
include(cmake/library.cmake)

if(MILLRACE_PYTHON)
  add_subdirectory(python)
endif()

# A wheel holds only what python/ installs.
if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  include(cmake/install.cmake)
endif()

if(MILLRACE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
