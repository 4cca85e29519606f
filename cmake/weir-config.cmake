# find_package(weir) gives the client, weir::weir. Each component needs only its own dependencies:
#   client  weir::weir
#   codec   weir::codec, aggregation and compression with no network
#   server  weir::server, the local Kinesis

include(CMakeFindDependencyMacro)
if(NOT weir_FIND_COMPONENTS)
  set(weir_FIND_COMPONENTS client)
endif()

foreach(weir_dependency Threads simdjson simdutf hwy zstd libdeflate)
  find_dependency(${weir_dependency})
endforeach()
include(${CMAKE_CURRENT_LIST_DIR}/codec.cmake)

foreach(weir_component ${weir_FIND_COMPONENTS})
  if(NOT weir_component MATCHES "^(codec|client|server)$" OR NOT EXISTS ${CMAKE_CURRENT_LIST_DIR}/${weir_component}.cmake)
    set(weir_FOUND FALSE)
    set(weir_NOT_FOUND_MESSAGE "this installation of weir has no component '${weir_component}'")
    return()
  endif()
  if(NOT weir_component STREQUAL "codec")
    find_dependency(aws-crt-cpp)
  endif()
  if(weir_component STREQUAL "client")
    find_dependency(SQLite3)
  elseif(weir_component STREQUAL "server")
    find_dependency(OpenSSL)
    find_dependency(PkgConfig)
    pkg_check_modules(nghttp2 REQUIRED IMPORTED_TARGET libnghttp2)
  endif()
  include(${CMAKE_CURRENT_LIST_DIR}/${weir_component}.cmake)
endforeach()
