#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "weir/client.hpp"
#include "weir/consumer.hpp"

// Runs record processors that were written for KCL's MultiLang daemon; link weir::multilang.
namespace weir {

struct MultiLangOptions {
  std::vector<std::string> command;  // Started once for each shard, with no shell.
  ConsumerOptions consumer;          // `on_event`, `reading.until` and `reading.count` must be left unset.
  std::string table;  // In DynamoDB, unless `consumer.store` is set. By default the group's name.

  // A processor that is silent for this long in mid-call is killed and started again.
  std::optional<std::chrono::milliseconds> reply_timeout;
  // After a stop request or the loss of its lease, a processor is killed if it has not exited in this time.
  std::chrono::milliseconds shutdown_grace = std::chrono::seconds{5};
  // If set, a processor that has had no records for this long is called with none.
  std::optional<std::chrono::milliseconds> empty_batch_interval;
  BackoffOptions restart{std::chrono::milliseconds{500}, std::chrono::seconds{30}};

  std::vector<std::string> ignored_keys;  // Named in one warning at the start.
};

struct MultiLangProperties {
  ClientOptions client;
  MultiLangOptions host;
};

// Reads the daemon's .properties file, with KCL's defaults where it is silent. Throws Error, naming the line.
MultiLangProperties read_multilang_properties(const std::string& path);

// A worker of a group that gives each of its shards to a child process, by version 2 of the protocol.
class MultiLangHost {
 public:
  // Joins the group, as Consumer does. Throws Error.
  MultiLangHost(const Client& client, MultiLangOptions options, std::stop_token stop = {});
  MultiLangHost(const MultiLangHost&) = delete;
  MultiLangHost& operator=(const MultiLangHost&) = delete;
  ~MultiLangHost();

  // Call it once. After a stop request it lets each processor checkpoint and exit, and releases the leases.
  // It does the same before throwing what retrying cannot fix. No child outlives it.
  StopReport run(std::stop_token stop);

  // For statistics and health, from any thread.
  const Consumer& consumer() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weir
