file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(weir_test_support STATIC ${sources})
weir_compile(weir_test_support weir_test_headers)
target_link_libraries(weir_test_support PRIVATE weir::base)
set_source_files_properties(paths.cpp PROPERTIES
  COMPILE_DEFINITIONS WEIR_SOURCE_DIR="${PROJECT_SOURCE_DIR}" SKIP_PRECOMPILE_HEADERS ON)
