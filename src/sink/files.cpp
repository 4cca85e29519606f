#include "sink/files.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <utility>

#include "weir/error.hpp"

namespace weir::sink {
namespace {

std::error_code last_error() { return {errno, std::generic_category()}; }

[[noreturn]] void throw_io(std::error_code error, std::string_view action, std::string_view path) {
  throw Error{ErrorCode::io, error.message(), {.resource = std::string{path}, .action = std::string{action}}};
}

}  // namespace

std::error_code write_all(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      pollfd watched{.fd = file, .events = POLLOUT};
      poll(&watched, 1, -1);
    } else if (errno != EINTR) {
      return last_error();
    }
  }
  return {};
}

void throw_errno(std::string_view action, std::string_view path) { throw_io(last_error(), action, path); }

Descriptor open_file(const std::string& path, int flags) {
  const int file = open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (file < 0) throw_errno("open", path);
  return Descriptor{file};
}

void write_file(const Descriptor& file, std::string_view bytes, std::string_view path) {
  if (const std::error_code error = write_all(file.get(), bytes)) throw_io(error, "write", path);
}

void write_whole_file(const Descriptor& file, std::span<const std::string> pieces, std::string_view path) {
  // Direct writes need an aligned address, offset and size.
  struct alignas(4096) Block {
    char bytes[512 << 10];
  };
  thread_local const auto block = std::make_unique_for_overwrite<Block>();
  constexpr std::size_t capacity = sizeof(Block);

  bool direct = fcntl(file.get(), F_SETFL, O_DIRECT) == 0;
  const auto flush = [&](std::string_view bytes) {
    if (direct && bytes.size() == capacity) {
      bytes.remove_prefix(
          static_cast<std::size_t>(std::max<ssize_t>(write(file.get(), bytes.data(), capacity), 0)));
      if (bytes.empty()) return;
    }
    // The last block, or one that failed: an ordinary write finishes it or names the cause.
    if (std::exchange(direct, false)) fcntl(file.get(), F_SETFL, 0);
    write_file(file, bytes, path);
  };
  std::size_t filled = 0;
  for (std::string_view piece : pieces) {
    while (!piece.empty()) {
      const std::size_t copied = piece.copy(block->bytes + filled, capacity - filled);
      piece.remove_prefix(copied);
      filled += copied;
      if (filled == capacity) flush({block->bytes, std::exchange(filled, 0)});
    }
  }
  flush({block->bytes, filled});
}

void sync_file(const Descriptor& file, std::string_view path) {
  // EINVAL means a pipe or a device, which has nothing to sync.
  if (fsync(file.get()) != 0 && errno != EINVAL) throw_errno("sync", path);
}

}  // namespace weir::sink
