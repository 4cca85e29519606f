find_package(CLI11 REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
weir_program(weir_command SOURCES ${sources} LIBRARIES
  weir::weir weir::base weir::server CLI11::CLI11)
set_target_properties(weir_command PROPERTIES OUTPUT_NAME weir)

# It runs once, and would be the slowest file of the project to optimise.
set_source_files_properties(parser.cpp PROPERTIES
  COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS WEIR_VERSION="${PROJECT_VERSION}" SKIP_PRECOMPILE_HEADERS ON)
