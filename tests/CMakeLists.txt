find_package(Catch2 REQUIRED)

add_library(millrace_test_pictures STATIC support/pictures.cpp)
millrace_configure(millrace_test_pictures)
target_link_libraries(millrace_test_pictures PUBLIC millrace_formats Catch2::Catch2)

# The consumer is a project of its own, which consumer/check builds. This target is for the linter.
add_library(millrace_consumer OBJECT EXCLUDE_FROM_ALL consumer/main.cpp)
millrace_configure(millrace_consumer)

# millrace_tests(NAME USES target...) makes the program NAME_tests from the folder NAME.
function(millrace_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 tests "" "" USES)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_executable(${name}_tests ${sources})
  millrace_configure(${name}_tests)
  target_link_libraries(${name}_tests PRIVATE Catch2::Catch2WithMain ${tests_USES})
  add_test(NAME ${name} COMMAND ${name}_tests)
endfunction()

millrace_tests(run USES millrace_api millrace_test_pictures ${CMAKE_DL_LIBS})
millrace_tests(api USES millrace_api)
millrace_tests(core USES millrace_core)
millrace_tests(deflate USES millrace_device millrace_test_pictures z)
millrace_tests(device USES millrace_device)
millrace_tests(formats USES millrace_test_pictures)
millrace_tests(exec USES millrace_batch millrace_stages)
millrace_tests(job USES millrace_job)
millrace_tests(memory USES millrace_memory)
millrace_tests(tune USES millrace_tune)
millrace_tests(plan USES millrace_plan millrace_stages)
millrace_tests(profile USES millrace_profile)
add_subdirectory(fuzz)

# These compile many kernels, so they ask PoCL to do that once for each, as the command does.
set_tests_properties(run deflate PROPERTIES ENVIRONMENT POCL_WORK_GROUP_SPECIALIZATION=0)
