#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/service.hpp"
#include "weir/local_kinesis.hpp"

namespace weir::model {

// What a call is about. Each part is empty if the call names none.
struct CallTarget {
  std::string_view operation;
  std::string stream;
  std::string shard;
};

// Fills in the stream and the shard, as far as the iterator is valid.
CallTarget target_of_poll(std::string_view iterator);

// Whether this kind of fault can happen to the operation.
bool suits(Fault::Kind kind, std::string_view operation);

// The faults that are still to come.
class FaultScript {
 public:
  void add(const Fault& fault);
  void clear() { faults_.clear(); }
  // The fault that this call meets.
  std::optional<Fault> take(const CallTarget& call);

 private:
  std::vector<Fault> faults_;
};

// The error that a `throttle`, `error` or `partial_put` fault gives.
Error error_of(const Fault& fault, const CallTarget& call);
// Whether a `partial_put` fault fails this entry.
bool fails_entry(const Fault& fault, std::size_t place, std::string_view shard);

class CallCounter {
 public:
  CallCounts& of(std::string_view operation);
  // For all operations if `operation` is empty.
  CallCounts total(std::string_view operation) const;
  const auto& all() const { return counts_; }

 private:
  std::map<std::string, CallCounts, std::less<>> counts_;
};

// A test's own access to the streams, which no state, quota or fault affects. These throw Error.
std::shared_ptr<Stream> create_directly(Service& service, const std::string& name,
                                        const StreamSettings& settings, Timestamp now);
LocalRecord put_directly(Service& service, Stream& stream, const PutEntry& entry);
std::vector<LocalRecord> read_directly(Stream& stream, const std::string& shard_id);

}  // namespace weir::model
