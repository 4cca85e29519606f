cmake_minimum_required(VERSION 3.28)
project(weir VERSION 0.1.0 LANGUAGES C CXX)

option(WEIR_COMMAND "Build the weir command" ${PROJECT_IS_TOP_LEVEL})
option(WEIR_SERVER "Build the local server, which the command needs" ${WEIR_COMMAND})
option(WEIR_TESTS "Build the tests, examples and benchmarks" OFF)
option(WEIR_PRECOMPILE "Precompile the standard headers" OFF)

include(cmake/targets.cmake)

# Found once, here: its packages lose their own dependencies when found again in a sibling directory.
find_package(aws-crt-cpp REQUIRED)

# The components of the installed package. Each layer uses only those before it.
set(WEIR_LAYERS_codec base codec)
set(WEIR_LAYERS_client aws kinesis payload reader producer store group admin sink metrics multilang)
if(WEIR_SERVER)
  set(WEIR_LAYERS_server model server)
endif()
foreach(layer ${WEIR_LAYERS_codec} ${WEIR_LAYERS_client} ${WEIR_LAYERS_server})
  add_subdirectory(src/${layer})
endforeach()

# What an application links: the whole client. A static link takes only the parts that it uses.
add_library(weir INTERFACE)
add_library(weir::weir ALIAS weir)
list(TRANSFORM WEIR_LAYERS_client PREPEND weir:: OUTPUT_VARIABLE client_libraries)
target_link_libraries(weir INTERFACE ${client_libraries} weir::codec)

if(WEIR_COMMAND)
  add_subdirectory(src/cli)
endif()
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/install.cmake)
endif()

if(WEIR_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(bench EXCLUDE_FROM_ALL)
  add_subdirectory(fuzz EXCLUDE_FROM_ALL)
endif()
