#pragma once

#include <functional>
#include <optional>
#include <utility>

#include "base/result.hpp"

// LeaseStore's callbacks are public, so they cannot take a Result.
namespace weir::store {

template <class T>
void reply(const std::function<void(std::optional<Error>)>& done, const Result<T>& result) {
  done(result ? std::nullopt : std::optional{result.error()});
}

template <class T>
void reply(const std::function<void(std::optional<Error>, T)>& done, Result<T> result) {
  if (result) {
    done({}, std::move(*result));
  } else {
    done(result.error(), {});
  }
}

}  // namespace weir::store
