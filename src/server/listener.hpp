#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/thread_loop.hpp"
#include "server/layers.hpp"

namespace weir::server {

// The sockets, on a thread that joins the loop whenever it has work. Make and destroy it off the loop.
class Listener {
 public:
  // Throws if the address cannot be bound.
  Listener(ThreadLoop& loop, const Layers& layers, const std::string& host, std::uint16_t port);
  ~Listener();

  // As a URL has it. A wildcard address is given as loopback.
  const std::string& host() const;
  std::uint16_t port() const;
  // On the loop.
  void drop_connections();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weir::server
