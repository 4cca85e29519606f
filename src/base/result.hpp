#pragma once

#include <expected>
#include <functional>
#include <utility>

#include "weir/error.hpp"

namespace weir {

// Inside the library errors travel as values. The public API throws them.
template <class T>
using Result = std::expected<T, Error>;

template <class T>
using Callback = std::move_only_function<void(Result<T>)>;

using Task = std::move_only_function<void()>;

inline std::unexpected<Error> fail(ErrorCode code, std::string_view cause, ErrorContext context = {}) {
  return std::unexpected{Error{code, cause, std::move(context)}};
}

template <class T>
T value_or_throw(Result<T> result) {
  if (!result) throw Error{result.error()};
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

}  // namespace weir
