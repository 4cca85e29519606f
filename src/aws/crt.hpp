#pragma once

#include <aws/common/byte_buf.h>

#include <memory>
#include <string_view>

// Glue for the few files that call the AWS Common Runtime.
namespace weir::aws {

// Starts the libraries on first use. They stay up until the process ends.
aws_allocator* crt_allocator();

inline aws_byte_cursor to_cursor(std::string_view text) {
  return aws_byte_cursor_from_array(text.data(), text.size());
}

inline std::string_view to_view(aws_byte_cursor cursor) {
  return {reinterpret_cast<const char*>(cursor.ptr), cursor.len};
}

template <auto release>
struct Releaser {
  template <class T>
  void operator()(T* object) const {
    release(object);
  }
};

// One reference to a CRT object.
template <class T, auto release>
using Owned = std::unique_ptr<T, Releaser<release>>;

}  // namespace weir::aws
