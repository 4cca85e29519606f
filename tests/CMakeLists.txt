find_package(GTest REQUIRED)
include(GoogleTest)

# Test code itself is not optimised, which halves the time to compile it.
add_compile_options(-O0)
include_directories(${CMAKE_CURRENT_SOURCE_DIR})
link_libraries(GTest::gtest)
weir_precompiled_header(weir_test_headers <gtest/gtest.h>)

# weir_test(NAME LIBRARY...) makes NAME_test from the sources in the calling directory.
function(weir_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_test ${sources})
  weir_compile(${name}_test weir_test_headers)
  target_link_libraries(${name}_test PRIVATE weir_test_support weir::base ${ARGN})
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  gtest_discover_tests(${name}_test TEST_PREFIX ${name}. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES TIMEOUT 240 LABELS ${name})
endfunction()

weir_add_subdirectories()
