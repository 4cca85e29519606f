#pragma once

#include <span>
#include <string>
#include <string_view>
#include <system_error>

#include "base/child_process.hpp"

namespace weir::sink {

// Waits as long as it takes, even if the descriptor does not block.
[[nodiscard]] std::error_code write_all(int file, std::string_view bytes);

// These throw ErrorCode::io.
[[noreturn]] void throw_errno(std::string_view action, std::string_view path);
Descriptor open_file(const std::string& path, int flags);
void write_file(const Descriptor& file, std::string_view bytes, std::string_view path);
// Writes a new file that this process will not read again. A large one goes past the page cache where the
// file system allows, which costs far less CPU.
void write_whole_file(const Descriptor& file, std::span<const std::string> pieces, std::string_view path);
// Returns once the file, or a directory's list of names, would outlast a power cut.
void sync_file(const Descriptor& file, std::string_view path);

}  // namespace weir::sink
