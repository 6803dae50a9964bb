#pragma once

#include <filesystem>

#include "server/queue/database.hpp"

namespace millrace::server {

/// Opens the queue's file, and makes its table if it is new. Throws ErrorKind::file, and changes
/// nothing, if it is another program's or a later version's.
Database open_queue_file(const std::filesystem::path& file);

}  // namespace millrace::server
