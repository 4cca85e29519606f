#pragma once

#include <cstddef>
#include <vector>

#include "weir/record.hpp"
#include "weir/stream.hpp"

namespace weir {

struct UnpackCounts {
  std::size_t stray_records = 0;
  std::size_t dropped_records = 0;
};

// Replaces each aggregate among a page's stored records by its members, which view the same bytes. One that
// cannot be read stays whole, with a fault. A member takes at least 6 stored bytes, which bounds the growth.
UnpackCounts unpack_aggregates(std::vector<Record>& records, const UnpackOptions& options,
                               bool check_digests = true);

// The record with its bytes as they are, marked as undecodable.
Record with_fault(const Record& record, RecordFault fault);

}  // namespace weir
