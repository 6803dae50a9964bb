file(GLOB targets CONFIGURE_DEPENDS targets/*.cpp)
add_library(millrace_fuzz_targets STATIC ${targets})
millrace_configure(millrace_fuzz_targets)
target_link_libraries(millrace_fuzz_targets
  PUBLIC millrace_plan millrace_job millrace_stages)

# Any compiler builds the targets and replays what they have found. Only clang has libFuzzer.
add_executable(fuzz_tests replay_test.cpp)
millrace_configure(fuzz_tests)
target_link_libraries(fuzz_tests PRIVATE Catch2::Catch2WithMain millrace_fuzz_targets)
target_compile_definitions(fuzz_tests PRIVATE FINDINGS="${CMAKE_CURRENT_SOURCE_DIR}/findings")
add_test(NAME fuzz COMMAND fuzz_tests)

add_library(millrace_fuzz_entry OBJECT entry.cpp directory_mutator.cpp)
millrace_configure(millrace_fuzz_entry)
target_link_libraries(millrace_fuzz_entry PUBLIC millrace_fuzz_targets)

if(MILLRACE_FUZZ)
  add_executable(fuzzer)
  millrace_configure(fuzzer)
  target_link_libraries(fuzzer PRIVATE millrace_fuzz_entry)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
