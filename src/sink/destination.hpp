#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "weir/client.hpp"

namespace weir::sink {

struct File {
  std::string name;
  std::vector<std::string> pieces;  // The content. It grows without being moved.
};

// A directory or an S3 prefix. Any thread may call. The methods block, and throw Error.
class Destination {
 public:
  virtual ~Destination() = default;

  // Fails now if writing is bound to fail later.
  virtual void check(std::stop_token stop) = 0;
  // Each file appears whole or not at all, and one that exists is left alone. On return all are durable.
  virtual void publish(const std::vector<File>& files, std::string_view range_id, std::stop_token stop) = 0;
  virtual bool exists(const std::string& name, std::stop_token stop) = 0;
  // Removes what a worker left behind if it died while publishing this range.
  virtual void clean_up(std::string_view range_id) = 0;
};

// Takes a path or "s3://BUCKET/PREFIX", and touches neither.
std::unique_ptr<Destination> make_destination(const Client& client, const std::string& place);

}  // namespace weir::sink
