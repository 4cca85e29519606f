cmake_minimum_required(VERSION 3.28)
project(weir VERSION 0.1.0 LANGUAGES C CXX)

option(WEIR_TESTS "Build the tests, examples and benchmarks" OFF)
option(WEIR_PRECOMPILE "Precompile the standard headers" OFF)

include(cmake/targets.cmake)

# Found once, here: its packages lose their own dependencies when found again in a sibling directory.
find_package(aws-crt-cpp REQUIRED)

# Each layer uses only those before it.
foreach(layer base codec aws kinesis payload reader producer store group admin model server sink metrics multilang cli)
  if(EXISTS ${PROJECT_SOURCE_DIR}/src/${layer}/CMakeLists.txt)
    add_subdirectory(src/${layer})
  endif()
endforeach()

# What an application links: Client, Reader, Consumer and Producer.
add_library(weir INTERFACE)
add_library(weir::weir ALIAS weir)
foreach(layer kinesis reader producer store group)
  target_link_libraries(weir INTERFACE $<TARGET_NAME_IF_EXISTS:weir_${layer}>)
endforeach()

if(WEIR_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(bench EXCLUDE_FROM_ALL)
  add_subdirectory(fuzz EXCLUDE_FROM_ALL)
endif()
