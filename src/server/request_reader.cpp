#include "server/request_reader.hpp"

#include <simdjson.h>
#include <simdutf.h>

#include "base/buffer.hpp"
#include "base/text.hpp"
#include "server/cbor.hpp"
#include "server/input.hpp"

namespace weir::server {
namespace {

constexpr std::size_t max_entries = 500;
constexpr std::size_t max_plain_body = 256 << 10;  // Of a request that carries no records.
static_assert(RequestReader::padding >= simdjson::SIMDJSON_PADDING);

template <class T>
T expect(simdjson::simdjson_result<T> result, std::string_view what) {
  if (result.error() != simdjson::SUCCESS) {
    reject("Serialization", cat("Cannot read ", what, ": ", simdjson::error_message(result.error())));
  }
  return std::move(result).value_unsafe();
}

void check_count(std::size_t count) {
  if (count == 0) reject_member("Records", "", "have length greater than or equal to 1");
  if (count > max_entries)
    reject_member("Records", "", cat("have length less than or equal to ", max_entries));
}

Json scalar_of(simdjson::dom::element element) {
  if (element.is_string()) return element.get_string().value_unsafe();
  if (element.is_bool()) return element.get_bool().value_unsafe();
  return element.is_null() ? Json{} : Json::array();  // No member beside the records takes another type.
}

PutEntry entry_of(const Json& record) {
  const Input input{record};
  const auto* blob = std::get_if<Json::Blob>(&record["Data"].value());
  input.require({"Data"});
  if (blob == nullptr) reject("Serialization", "Data must be a byte string.");
  PutEntry entry{blob->bytes, input.text("PartitionKey")};
  if (input.has("ExplicitHashKey")) {
    entry.explicit_hash_key = read_hash_key("ExplicitHashKey", input.text("ExplicitHashKey"));
  }
  return entry;
}

}  // namespace

class RequestReader::Impl {
 public:
  Body read(std::string_view operation, const std::string& body, Encoding encoding) {
    const bool single = operation == "PutRecord", put = single || operation == "PutRecords";
    entries_.clear();
    if (!put && body.size() > max_plain_body) {
      reject("Serialization", cat("A request without records can have at most ", max_plain_body, " bytes."));
    }
    if (encoding == Encoding::cbor) {
      members_ = cbor::parse(body);
      if (put) take_entries(single);
    } else if (put) {
      read_json_put(body, single);
    } else {
      auto parsed = Json::parse(body);
      if (!parsed) reject("Serialization", cat("The body is ", parsed.error().cause()));
      members_ = std::move(*parsed);
    }
    if (!members_.is_object()) reject("Serialization", "The body must be a structure.");
    return {members_, entries_};
  }

 private:
  void take_entries(bool single) {
    if (single) return entries_.push_back(entry_of(members_));
    check_count(members_["Records"].items().size());
    for (const Json& record : members_["Records"].items()) entries_.push_back(entry_of(record));
  }

  void read_json_put(const std::string& body, bool single) {
    if (parser_.capacity() < body.size() &&
        parser_.allocate(body.size(), Json::max_depth) != simdjson::SUCCESS) {
      throw std::bad_alloc{};
    }
    const auto root = expect(parser_.parse(body).get_object(), "the body");
    if (decoded_.size() < body.size()) decoded_ = Buffer{body.size()};
    decoded_size_ = 0;
    members_ = Json::object();
    for (const char* name : {"StreamName", "StreamARN", "SequenceNumberForOrdering", "DryRun"}) {
      if (const auto member = root[name]; member.error() == simdjson::SUCCESS) {
        members_.set(name, scalar_of(member.value_unsafe()));
      }
    }
    if (single) return read_entry(root);
    if (root["Records"].error() != simdjson::SUCCESS) reject_member("Records", "", "not be null");
    const auto records = expect(root["Records"].get_array(), "Records");
    check_count(records.size());
    for (const auto record : records) read_entry(expect(record.get_object(), "a record"));
  }

  void read_entry(simdjson::dom::object record) {
    PutEntry& entry = entries_.emplace_back();
    bool has_data = false;
    for (const auto [name, value] : record) {
      if (value.is_null()) continue;
      if (name == "Data") {
        entry.data = decode(expect(value.get_string(), name));
        has_data = true;
      } else if (name == "PartitionKey") {
        entry.partition_key = expect(value.get_string(), name);
      } else if (name == "ExplicitHashKey") {
        entry.explicit_hash_key = read_hash_key(name, expect(value.get_string(), name));
      }
    }
    if (!has_data) reject_member("Data", "", "not be null");
  }

  std::string_view decode(std::string_view base64) {
    char* const out = decoded_.data() + decoded_size_;
    const simdutf::result result = simdutf::base64_to_binary(base64.data(), base64.size(), out);
    if (result.error != simdutf::SUCCESS) reject("Serialization", "Data is not valid base64.");
    decoded_size_ += result.count;
    return {out, result.count};
  }

  simdjson::dom::parser parser_;
  Json members_;
  std::vector<PutEntry> entries_;
  Buffer decoded_;
  std::size_t decoded_size_ = 0;
};

RequestReader::RequestReader() : impl_{std::make_unique<Impl>()} {}
RequestReader::~RequestReader() = default;

RequestReader::Body RequestReader::read(std::string_view operation, const std::string& body,
                                        Encoding encoding) {
  return impl_->read(operation, body, encoding);
}

}  // namespace weir::server
