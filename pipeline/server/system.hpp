// What the server and its worker need from the operating system: ids, the log, sleeps and locks.
#pragma once

#include <filesystem>
#include <stop_token>
#include <string>
#include <string_view>

#include "storage/file.hpp"

namespace millrace::server {

/// Returns 32 hexadecimal digits that nobody can guess.
std::string random_id();

/// Quotes text as a JSON string in ASCII, so that it cannot end a line of the log or a header.
std::string ascii_quoted(std::string_view text);

/// Writes a line to standard error. Pass any text from a client through ascii_quoted() first.
void log_line(std::string_view line);

/// Sleeps for `seconds`, or until a stop is requested.
void interruptible_sleep(double seconds, const std::stop_token& stop);

enum class LockWait { no, yes };

/// Takes an exclusive lock on a file, which it creates if need be. The lock lasts until the result
/// is closed or the process ends, however it ends.
[[nodiscard]] storage::File lock_file(const std::filesystem::path& path, LockWait wait);

}  // namespace millrace::server
