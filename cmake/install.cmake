# What `make install` and `make package` lay out.

include(CMakePackageConfigHelpers)
set(package_directory lib/cmake/weir)

install(DIRECTORY include/weir DESTINATION include COMPONENT library)
foreach(component codec client server)
  foreach(layer ${WEIR_LAYERS_${component}})
    set_target_properties(weir_${layer} PROPERTIES EXPORT_NAME ${layer})
    install(TARGETS weir_${layer} EXPORT ${component} ARCHIVE DESTINATION lib COMPONENT library
      INCLUDES DESTINATION include)
  endforeach()
  if(WEIR_LAYERS_${component})
    install(EXPORT ${component} NAMESPACE weir:: DESTINATION ${package_directory} COMPONENT library)
  endif()
endforeach()
install(TARGETS weir EXPORT client)

write_basic_package_version_file(weir-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/weir-config.cmake ${PROJECT_BINARY_DIR}/weir-config-version.cmake
  DESTINATION ${package_directory} COMPONENT library)

# A static link needs each library before those that it uses.
set(pkg_config_libraries ${WEIR_LAYERS_codec} ${WEIR_LAYERS_client})
list(REVERSE pkg_config_libraries)
list(TRANSFORM pkg_config_libraries PREPEND -lweir_)
list(JOIN pkg_config_libraries " " pkg_config_libraries)
get_target_property(crt_library AWS::aws-c-common LOCATION)
cmake_path(GET crt_library PARENT_PATH crt_directory)
configure_file(cmake/weir.pc.in weir.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/weir.pc DESTINATION lib/pkgconfig COMPONENT library)

if(WEIR_COMMAND)
  # The command takes its shared libraries along, in a directory of their own, so it needs only glibc.
  # One run path serves both places. To rewrite it at install, CMake would pad the built command's with empty
  # entries, and those load libraries from the current directory.
  set_target_properties(weir_command PROPERTIES
    INSTALL_RPATH "$ORIGIN/../lib/weir;${crt_directory}" BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS weir_command RUNTIME_DEPENDENCY_SET command_libraries RUNTIME DESTINATION bin COMPONENT command)
  install(RUNTIME_DEPENDENCY_SET command_libraries
    PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread)\\.so"
    LIBRARY DESTINATION lib/weir COMPONENT command)
endif()
