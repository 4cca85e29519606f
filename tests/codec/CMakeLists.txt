find_package(hwy REQUIRED)
find_package(OpenSSL REQUIRED)
weir_test(codec weir::codec hwy::hwy OpenSSL::Crypto)
