#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "aws/runtime.hpp"

namespace weir::store {

// Calls to one DynamoDB table. Any thread may call; callbacks run on an I/O thread.
class Table {
 public:
  enum class Attempts : bool { one, until_deadline };

  struct Description {
    std::string status;
    std::string keys;  // "streamName + shardId". A key that is not a string has its type: "id (N)".
  };

  Table(std::shared_ptr<aws::Runtime> runtime, std::string name, Attempts attempts)
      : runtime_{std::move(runtime)}, name_{std::move(name)}, attempts_{attempts} {}

  const std::string& name() const { return name_; }

  // Adds the table's name to the request.
  void call(std::string operation, Json request, std::stop_token stop, Callback<Json> done) const;
  Result<Json> call_and_wait(std::string operation, Json request, std::stop_token stop) const;

  // Blocks. Empty if there is no such table.
  Result<std::optional<Description>> describe(std::stop_token stop) const;

  // Reads consistently and shows each reply to `on_page`, whose error ends the scan.
  using PageVisitor = std::function<Result<void>(const Json& page)>;
  void scan(PageVisitor on_page, std::stop_token stop, Callback<void> done, Json after_key = {}) const;

 private:
  std::shared_ptr<aws::Runtime> runtime_;
  std::string name_;
  Attempts attempts_;
};

}  // namespace weir::store
