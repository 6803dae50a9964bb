#pragma once

#include <filesystem>
#include <memory>

#include "io/sink.hpp"
#include "io/source.hpp"

namespace millrace::io {

/// Raw blocks in a temporary file that has no name: one pass writes them, later passes read them.
/// Not every block need be written, and the sink is neither finished nor published. Readers and
/// writers hold no memory.
struct Spool {
  std::unique_ptr<BlockSink> sink;
  std::unique_ptr<Source> source;
};

Spool create_spool(const std::filesystem::path& folder, const ImageInfo& info, Size block);

}  // namespace millrace::io
