# The Python package. It is assembled in python/millrace of the build folder, from where the tests
# import it, and from where scikit-build-core copies it into a wheel.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
  OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/millrace)

file(GLOB native_sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(millrace_native STABLE_ABI NOSTRIP NB_SUPPRESS_WARNINGS ${native_sources})
millrace_configure(millrace_native)
target_link_libraries(millrace_native PRIVATE millrace_api)
# The engine's templates must not bind to those of another module in the process.
target_link_options(millrace_native PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(millrace_native PROPERTIES
  OUTPUT_NAME _native
  LIBRARY_OUTPUT_DIRECTORY ${package})
get_target_property(nanobind_library millrace_native LINK_LIBRARIES)
list(FILTER nanobind_library INCLUDE REGEX "^nanobind")
set_target_properties(${nanobind_library} PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)

file(GLOB sources CONFIGURE_DEPENDS millrace/*.py millrace/*.pyi millrace/py.typed)
set(copies ${sources})
list(TRANSFORM copies REPLACE "^.*/" "${package}/")
add_custom_command(OUTPUT ${copies}
  COMMAND ${CMAKE_COMMAND} -E copy ${sources} ${package}
  DEPENDS ${sources}
  COMMENT "Copying the Python package" VERBATIM)

set(generator ${CMAKE_CURRENT_SOURCE_DIR}/generate_stages.py)
add_custom_command(OUTPUT ${package}/_stages.py
  COMMAND ${Python_EXECUTABLE} ${generator} $<TARGET_FILE:millrace_cli> ${package}/_stages.py
  DEPENDS ${generator} millrace_cli
  COMMENT "Generating the stages' Python methods" VERBATIM)

add_custom_target(millrace_python ALL DEPENDS millrace_native ${copies} ${package}/_stages.py)

if(SKBUILD)
  install(TARGETS millrace_native DESTINATION millrace)
  install(FILES ${copies} ${package}/_stages.py DESTINATION millrace)
  install(TARGETS millrace_cli DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()
