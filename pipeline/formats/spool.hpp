#pragma once

#include <filesystem>
#include <memory>

#include "formats/sink.hpp"
#include "formats/source.hpp"

namespace millrace::formats {

/// Raw blocks in a temporary file that has no name: one pass writes them, later passes read them.
/// Not every block need be written, and the sink is neither finished nor published. Readers and
/// writers hold no memory.
struct Spool {
  std::unique_ptr<BlockSink> sink;
  std::unique_ptr<BlockSource> source;
};

Spool create_spool(const std::filesystem::path& folder, const ImageInfo& info, Size block);

}  // namespace millrace::formats
