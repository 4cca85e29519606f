# Only headers are used, and some packages of them come without a CMake configuration.
find_path(WEIR_BOOST_INCLUDE_DIR boost/beast/http/basic_parser.hpp REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(simdjson REQUIRED)
find_package(simdutf REQUIRED)
pkg_check_modules(nghttp2 REQUIRED IMPORTED_TARGET GLOBAL libnghttp2>=1.60)
weir_library(server weir::model weir::base OpenSSL::SSL PkgConfig::nghttp2
  AWS::aws-checksums AWS::aws-c-common simdjson::simdjson simdutf::simdutf)
target_include_directories(weir_server SYSTEM PRIVATE ${WEIR_BOOST_INCLUDE_DIR})
# Asio has fences, which GCC warns that ThreadSanitizer cannot follow.
target_compile_options(weir_server PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
