# What `cmake --install` and `cpack` deliver.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS millrace_cli)
install(DIRECTORY configs DESTINATION ${CMAKE_INSTALL_DATADIR}/millrace)
install(DIRECTORY docs TYPE DOC)
install(FILES README.md CHANGELOG.md TYPE DOC)

# The unit names the program by its full path, which is known only when the prefix is.
install(CODE "
  cmake_path(APPEND CMAKE_INSTALL_PREFIX \"${CMAKE_INSTALL_BINDIR}\" OUTPUT_VARIABLE program_folder)
  cmake_path(APPEND CMAKE_INSTALL_PREFIX \"${CMAKE_INSTALL_DOCDIR}\" OUTPUT_VARIABLE docs_folder)
  configure_file(\"${PROJECT_SOURCE_DIR}/packaging/millrace.service.in\"
    \"${PROJECT_BINARY_DIR}/millrace.service\" @ONLY)")
install(FILES ${PROJECT_BINARY_DIR}/millrace.service DESTINATION lib/systemd/system)
install(FILES packaging/sysusers.conf DESTINATION lib/sysusers.d RENAME millrace.conf)
install(FILES packaging/tmpfiles.conf DESTINATION lib/tmpfiles.d RENAME millrace.conf)

# The library shows no dependency to its users, so the exported target is the whole CMake package.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/millrace)
install(TARGETS millrace EXPORT millrace)
install(DIRECTORY pipeline/include/millrace TYPE INCLUDE)
install(EXPORT millrace NAMESPACE millrace:: FILE millraceConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(millraceConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/millraceConfigVersion.cmake DESTINATION ${package_folder})

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Millrace developers")
set(CPACK_PACKAGE_DESCRIPTION
  "Millrace runs a YAML job over images of any size, inside a memory budget.
This package holds the program, its service, the C++ library, example jobs and the manual.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION graphics)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
# A driver is loaded at run time, so dpkg-shlibdeps cannot see the need for one.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "pocl-opencl-icd | opencl-icd")
# GDAL is loaded only by the jobs that need it.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS gdal-bin)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA
  ${PROJECT_SOURCE_DIR}/packaging/postinst ${PROJECT_SOURCE_DIR}/packaging/prerm)
# With this, CPack installs to /usr below a staging folder, so the unit gets the final path.
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
include(CPack)
