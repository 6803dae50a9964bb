# A project of somebody else's that uses Millrace. ./check builds it in each supported way.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(MILLRACE_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(millrace GIT_REPOSITORY ${MILLRACE_GIT_URL} GIT_TAG ${MILLRACE_GIT_TAG})
  FetchContent_MakeAvailable(millrace)
  if(CMAKE_BUILD_TYPE OR EXISTS ${CMAKE_BINARY_DIR}/CPackConfig.cmake
     OR (TARGET millrace_cli AND NOT MILLRACE_TESTS))
    message(FATAL_ERROR "Millrace brought more than its library into this project")
  endif()
else()
  find_package(millrace 0.1 REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE millrace::millrace)

add_executable(filter_buffer filter_buffer.cpp)
target_link_libraries(filter_buffer PRIVATE millrace::millrace)
