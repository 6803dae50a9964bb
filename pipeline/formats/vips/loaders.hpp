#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/read_options.hpp"
#include "formats/dataset.hpp"
#include "formats/vips/inspection.hpp"
#include "storage/file.hpp"

namespace millrace::formats::vips {

/// A format other than TIFF. Most are read by libvips, once `inspect` has passed the file.
struct Loader {
  std::string_view name;
  std::array<std::string_view, 4> extensions;
  const char* operation;  ///< Of libvips. It also gives `--allow-loaders` its name for the format.
  /// Whether the first bytes of a file are this format's.
  bool (*recognises)(std::string_view start);
  Inspection (*inspect)(const storage::File& file) = [](const storage::File&) {
    return Inspection();
  };
  /// If it is not null, it opens the file, and libvips does not see it.
  std::unique_ptr<Dataset> (*open)(storage::File file, const ReadOptions& options) = nullptr;
  bool has_frames = false;  ///< libvips counts them, and can load any.
  /// For a format whose frames are drawn over those before them.
  OpenFrames open_frames = nullptr;
  /// The format has a turn of its own, which its decoder makes. EXIF only repeats that.
  bool turns_itself = false;
  /// What the codec holds for each sample of the whole image; 0 if it streams.
  std::int64_t held_bytes_per_sample = 0;
  std::int64_t fixed_bytes = 0;
};

/// Null for a file of any other format. It does not start libvips.
const Loader* find_loader(const storage::File& file);
const Loader& loader_named(std::string_view name);

constexpr const char* slide_loader = "openslideload";

/// As ReadOptions names a loader: "jxl" for "jxlload".
std::string short_name(std::string_view operation);
/// The loaders of ours that libvips calls unfit for untrusted files, by their short names.
const std::vector<std::string>& untrusted_loaders();
bool is_allowed(std::string_view operation, const ReadOptions& options);
/// Throws ErrorKind::file unless it is allowed.
void check_allowed(const storage::File& file, std::string_view operation,
                   const ReadOptions& options);

}  // namespace millrace::formats::vips
