#pragma once

#include "weir/position.hpp"

// The kinds by their bare names. Unlike `using enum`, a using-directive may repeat in a unity build.
namespace weir::position_kinds {
using enum Position::Kind;
}
