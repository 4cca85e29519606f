file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(weir_test_fakes STATIC ${sources})
# Optimised like the product, unlike other test code, because the simulator runs many seeds on it.
set_property(TARGET weir_test_fakes PROPERTY COMPILE_OPTIONS "")
weir_compile(weir_test_fakes weir_standard_headers)
target_link_libraries(weir_test_fakes PRIVATE weir::model weir::codec weir::base)
