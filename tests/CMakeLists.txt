find_package(Catch2 REQUIRED)

add_library(millrace_test_pictures STATIC support/pictures.cpp)
millrace_configure(millrace_test_pictures)
target_link_libraries(millrace_test_pictures PUBLIC millrace_formats Catch2::Catch2)

# The consumer is a project of its own, which consumer/check builds. This target is for the linter.
add_library(millrace_consumer OBJECT EXCLUDE_FROM_ALL consumer/main.cpp consumer/filter_buffer.cpp)
millrace_configure(millrace_consumer)
set_target_properties(millrace_consumer PROPERTIES UNITY_BUILD OFF)

add_library(millrace_tbb_synchronisation OBJECT EXCLUDE_FROM_ALL support/tbb_synchronisation.cpp)
millrace_configure(millrace_tbb_synchronisation)
target_link_libraries(millrace_tbb_synchronisation PUBLIC TBB::tbb ${CMAKE_DL_LIBS})

# The programs whose tests use several threads. CTest gives them the label "concurrent".
set(concurrent_programs api exec memory objects run storage)
add_custom_target(concurrent_tests)
# The programs that have tests tagged [real-files].
set(real_file_programs codecs formats)

# millrace_tests(NAME USES target...) makes the program NAME_tests from the folder NAME.
function(millrace_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 tests "" "" USES)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_executable(${name}_tests ${sources})
  millrace_configure(${name}_tests)
  target_link_libraries(${name}_tests PRIVATE Catch2::Catch2WithMain ${tests_USES})
  # Optimising the tests would take longer than running them.
  target_compile_options(${name}_tests PRIVATE $<$<CONFIG:Release>:-O0>)

  set(selection "~[.]")
  if(name IN_LIST real_file_programs)
    # Catch2 2 cannot skip a test, so these run apart, and CTest looks for their warning.
    string(APPEND selection "~[real-files]")
    add_test(NAME ${name}_real_files COMMAND ${name}_tests "[real-files]")
    set_tests_properties(${name}_real_files PROPERTIES
      SKIP_REGULAR_EXPRESSION "skipped: MILLRACE_TEST_DATA"
      ENVIRONMENT POCL_WORK_GROUP_SPECIALIZATION=0)
  endif()
  if(MILLRACE_SANITIZE_THREADS)
    # These tests take minutes here, and cheaper ones use the threads in the same ways.
    string(APPEND selection "~[contract]~[costly]")
    target_link_libraries(${name}_tests PRIVATE millrace_tbb_synchronisation)
  endif()
  # Catch2 3 would choose a new seed for each run.
  add_test(NAME ${name} COMMAND ${name}_tests ${selection} --min-duration 3 --rng-seed 0)
  if(name IN_LIST concurrent_programs)
    set_tests_properties(${name} PROPERTIES LABELS concurrent)
    add_dependencies(concurrent_tests ${name}_tests)
  endif()
endfunction()

millrace_tests(run USES millrace_api millrace_test_pictures ${CMAKE_DL_LIBS})
millrace_tests(api USES millrace_api millrace_test_pictures)
millrace_tests(core USES millrace_core)
millrace_tests(codecs USES millrace_device millrace_test_pictures z)
millrace_tests(device USES millrace_device)
millrace_tests(formats USES millrace_test_pictures)
millrace_tests(exec USES millrace_batch millrace_stages)
millrace_tests(job USES millrace_job)
millrace_tests(memory USES millrace_memory)
millrace_tests(objects USES millrace_test_pictures)
millrace_tests(storage USES millrace_storage)
millrace_tests(tune USES millrace_tune)
millrace_tests(plan USES millrace_plan millrace_stages)
millrace_tests(profile USES millrace_profile)
add_subdirectory(fuzz)

# These compile many kernels, so they ask PoCL to do that once for each, as the command does.
set_tests_properties(api run codecs PROPERTIES ENVIRONMENT POCL_WORK_GROUP_SPECIALIZATION=0)
