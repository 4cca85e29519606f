# How every library, program and test of the project is compiled.

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
find_package(Threads REQUIRED)

# Options are structs filled by designated initialisers, which leave members out on purpose.
set(WEIR_WARNINGS -Wall -Wextra -Wnon-virtual-dtor -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # In a unity build GCC takes each source for a header, and would warn of every file-local member type.
  list(APPEND WEIR_WARNINGS -Wshadow=local -Wno-subobject-linkage)
endif()

# A target that exists only to own a precompiled header, which other targets reuse.
function(weir_precompiled_header name)
  if(NOT WEIR_PRECOMPILE)
    return()
  endif()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "")
  add_library(${name} OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
  target_compile_options(${name} PRIVATE ${WEIR_WARNINGS})
  target_precompile_headers(${name} PRIVATE
    <algorithm> <array> <atomic> <charconv> <chrono> <condition_variable> <deque> <expected> <filesystem>
    <functional> <future> <map> <memory> <mutex> <optional> <ranges> <set> <span> <stop_token> <string>
    <thread> <unordered_map> <variant> <vector> ${ARGN})
endfunction()
weir_precompiled_header(weir_standard_headers)

function(weir_compile target precompiled)
  target_compile_options(${target} PRIVATE ${WEIR_WARNINGS})
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> PRIVATE ${PROJECT_SOURCE_DIR}/src)
  if(WEIR_PRECOMPILE)
    target_precompile_headers(${target} REUSE_FROM ${precompiled})
  endif()
endfunction()

# weir_library(NAME LIBRARY...) makes weir::NAME from the sources in the calling directory.
function(weir_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(weir_${name} STATIC ${sources})
  add_library(weir::${name} ALIAS weir_${name})
  weir_compile(weir_${name} weir_standard_headers)
  target_link_libraries(weir_${name} PRIVATE ${ARGN})
  target_compile_features(weir_${name} PUBLIC cxx_std_20)
endfunction()

# weir_program(NAME SOURCES FILE... LIBRARIES LIBRARY...) makes an executable at the top of the build directory.
function(weir_program name)
  cmake_parse_arguments(arg "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  set_property(TARGET ${name} PROPERTY COMPILE_OPTIONS "")  # Optimised as the product is, even under tests/.
  weir_compile(${name} weir_standard_headers)
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()

# SIMD code is too slow to test when unoptimised, so these files are optimised in every build.
function(weir_always_optimise)
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# Adds each directory below the calling one that has a CMakeLists.txt.
function(weir_add_subdirectories)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list ${lists})
    cmake_path(GET list PARENT_PATH directory)
    add_subdirectory(${directory})
  endforeach()
endfunction()
