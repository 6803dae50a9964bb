#pragma once

#include <cstdint>
#include <string_view>

#include "io/file.hpp"

namespace millrace::io::vips {

/// A format that libvips reads faithfully, once `check` has passed the file.
struct Loader {
  std::string_view name;
  const char* operation;
  /// Whether the first bytes of a file are this format's.
  bool (*recognises)(std::string_view start);
  /// Refuses what libvips would misread and not report. May be null.
  void (*check)(const File& file) = nullptr;
  /// What the codec holds for each sample of the whole image; 0 if it streams.
  std::int64_t held_bytes_per_sample = 0;
  std::int64_t fixed_bytes = 0;
};

/// Refuses a file of any other format. It does not start libvips.
const Loader& find_loader(const File& file);

[[noreturn]] void refuse_frames(const File& file, std::string_view format, std::int64_t count);

}  // namespace millrace::io::vips
