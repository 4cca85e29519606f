name: weir
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Toolchain
  - gxx >=15,<16
  - cmake >=3.28
  - ninja
  - ccache
  - mold
  - pkg-config
  # Client library
  - aws-crt-cpp >=0.43,<0.44
  - simdjson >=4,<5
  - simdutf
  - libhwy >=1.2
  - zstd >=1.5
  - libdeflate >=1.20
  - libsqlite >=3.40
  # Local server
  - libboost-headers >=1.90
  - libnghttp2 >=1.60
  - openssl >=3,<4
  # Command
  - cli11 >=2.4
  # Tests
  - gtest >=1.14
