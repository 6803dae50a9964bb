add_subdirectory(millrace)

# tools/bench builds the peer itself, against any libvips. This target is for the linter.
if(MILLRACE_TESTS)
  add_library(millrace_peer OBJECT EXCLUDE_FROM_ALL peer/peer.cpp)
  millrace_configure(millrace_peer)
  target_link_libraries(millrace_peer PRIVATE PkgConfig::millrace_vips)
endif()
