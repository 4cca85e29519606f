#include "payload/decoder.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/text.hpp"
#include "codec/compression.hpp"
#include "codec/unpack.hpp"
#include "payload/pointer.hpp"

namespace weir {
namespace {

// The payloads lie end to end in one buffer, which moves as it grows, so records learn their place last.
class Storage {
 public:
  std::string& bytes() { return bytes_; }
  std::size_t size() const { return bytes_.size() + records_.size() * sizeof(Record); }
  bool empty() const { return records_.empty(); }

  void add_unchanged(const Record& record) { records_.push_back(record); }

  // Its payload is what was appended to `bytes()` since the last one.
  void add_decoded(const Record& record) {
    decoded_.emplace_back(records_.size(), bytes_.size());
    records_.push_back(record);
  }

  static DecodedRecords finish(const std::shared_ptr<Storage>& self) {
    std::string& bytes = self->bytes_;
    if (bytes.capacity() / 2 > bytes.size()) bytes.shrink_to_fit();
    std::size_t start = 0;
    for (const auto& [index, end] : std::exchange(self->decoded_, {})) {
      Record::Fields fields = self->records_[index].fields();
      fields.data = std::string_view{bytes}.substr(start, end - start);
      self->records_[index] = Record{fields};
      start = end;
    }
    return {self->records_, self, bytes.capacity() + self->records_.capacity() * sizeof(Record)};
  }

 private:
  std::string bytes_;
  std::vector<Record> records_;
  std::vector<std::pair<std::size_t, std::size_t>> decoded_;  // A record's index, and its payload's end.
};

}  // namespace

PayloadDecoder::PayloadDecoder(PayloadOptions options, Fetch fetch)
    : options_{std::move(options)}, fetch_{std::move(fetch)} {
  options_.max_payload_bytes =
      std::min<std::size_t>(options_.max_payload_bytes, UINT32_MAX);  // Record's limit.
}

Result<DecodedRecords> PayloadDecoder::decode(std::span<const Record> records, std::size_t max_bytes,
                                              std::stop_token stop) const {
  const auto storage = std::make_shared<Storage>();
  for (const Record& record : records) {
    if (!storage->empty() && storage->size() >= max_bytes) break;
    if (record.fault() != RecordFault::none ||
        (options_.compression == Compression::none && !read_pointer(record.data()))) {
      storage->add_unchanged(record);
      continue;
    }
    const std::size_t start = storage->bytes().size();
    const Result<RecordFault> fault = append_decoded(record.data(), storage->bytes(), stop);
    if (fault == RecordFault::none) {
      storage->add_decoded(record);
      continue;
    }
    storage->bytes().resize(start);
    if (!fault && storage->empty()) return std::unexpected{fault.error()};
    if (!fault) break;
    storage->add_unchanged(with_fault(record, *fault));
  }
  return Storage::finish(storage);
}

Result<RecordFault> PayloadDecoder::append_decoded(std::string_view data, std::string& out,
                                                   const std::stop_token& stop) const {
  const std::size_t start = out.size();
  const RecordFault fault = append_decompressed(options_.compression, data, options_.max_payload_bytes, out);
  if (fault != RecordFault::none || options_.buckets.empty()) return fault;
  const auto object = read_pointer(std::string_view{out}.substr(start));
  if (!object) return RecordFault::none;
  // A proxy or a look-alike of S3 may resolve "..", which would lead out of the bucket.
  if (!std::ranges::contains(options_.buckets, object->bucket) ||
      cat("/", object->key, "/").contains("/../")) {
    return RecordFault::pointer_refused;
  }

  const Result<std::string> body = fetch_(object->bucket, object->key, options_.max_payload_bytes, stop);
  if (body) {
    out.replace(start, std::string::npos, *body);
    return RecordFault::none;
  }
  switch (body.error().code()) {
    case ErrorCode::not_found:
      return RecordFault::pointer_not_found;
    case ErrorCode::limit_exceeded:
      return RecordFault::too_large;
    case ErrorCode::invalid_argument:  // A key that S3 cannot have. Retrying would block the shard for good.
      return RecordFault::pointer_refused;
    default:
      return std::unexpected{body.error()};
  }
}

}  // namespace weir
