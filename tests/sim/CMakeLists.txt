file(GLOB sources CONFIGURE_DEPENDS world/*.cpp)
set(libraries weir_test_fakes weir::group weir::reader weir::codec weir::base)

add_library(weir_test_world STATIC ${sources})
weir_compile(weir_test_world weir_test_headers)
target_link_libraries(weir_test_world PUBLIC ${libraries})
weir_test(sim weir_test_world)

# For long runs, so it is optimised like the product and built only when asked for.
weir_program(weir_simulate SOURCES program/main.cpp ${sources} LIBRARIES ${libraries})
set_target_properties(weir_simulate PROPERTIES EXCLUDE_FROM_ALL ON)
