# Gives a target of ours the project's language level, warnings and include roots.
function(millrace_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES
    CXX_EXTENSIONS OFF
    POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON)
  target_include_directories(${target} PRIVATE
    ${millrace_SOURCE_DIR}/pipeline ${millrace_SOURCE_DIR}/pipeline/include ${millrace_SOURCE_DIR})
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
    -Wno-missing-field-initializers -ffile-prefix-map=${millrace_SOURCE_DIR}/=
    $<$<BOOL:${MILLRACE_WERROR}>:-Werror>)
  if(MILLRACE_FUZZ)
    target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
  endif()
  if(MILLRACE_SANITIZE OR MILLRACE_FUZZ)
    # oneTBB 2021.8's flow graph casts each task after destroying it, which the vptr check reports.
    target_compile_options(${target} PRIVATE -fsanitize=address,undefined -fno-sanitize=vptr
      -fno-sanitize-recover=all -fno-omit-frame-pointer)
    target_link_options(${target} PRIVATE -fsanitize=address,undefined)
  elseif(MILLRACE_SANITIZE_THREADS)
    target_compile_options(${target} PRIVATE -fsanitize=thread)
    target_link_options(${target} PUBLIC -fsanitize=thread)
  endif()
endfunction()

# Optimises a target less in a release build, so that it compiles in about 60% of the time. This
# suits a target that has no loop over samples.
function(millrace_compile_quickly target)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endfunction()

# millrace_module(NAME [USES target...]) makes the static library millrace_NAME from the sources
# in and below the current folder.
function(millrace_module name)
  cmake_parse_arguments(PARSE_ARGV 1 module "" "" USES)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(millrace_${name} STATIC ${sources})
  millrace_configure(millrace_${name})
  target_link_libraries(millrace_${name} PUBLIC ${module_USES})
endfunction()
