#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/read_options.hpp"
#include "formats/dataset.hpp"
#include "formats/vips/inspection.hpp"
#include "storage/file.hpp"

namespace millrace::formats::vips {

/// A format that libvips reads, once `inspect` has passed the file.
struct Loader {
  std::string_view name;
  std::array<std::string_view, 4> extensions;
  /// The name of libvips' loader, from which `--allow-loaders` takes its name for the format.
  const char* operation;
  /// Whether the first bytes of a file are this format's.
  bool (*recognises)(std::string_view start);
  Inspection (*inspect)(const storage::File& file);
  bool has_frames = false;  ///< libvips can count the file's frames, and load any of them.
  /// Opens the frames of a format in which each is drawn over the one before.
  OpenFrames open_frames = nullptr;
  /// The decoder applies the format's own orientation, which EXIF only repeats.
  bool applies_orientation = false;
  /// The memory that the codec holds for each sample of the whole image, or 0 if it streams.
  std::int64_t held_bytes_per_sample = 0;
  std::int64_t fixed_bytes = 0;
};

std::span<const Loader> all_loaders();
const Loader& loader_named(std::string_view name);

constexpr const char* slide_loader = "openslideload";
/// The JPEG 2000 driver calls OpenJPEG itself, and trusts it as far as libvips does.
constexpr const char* jpeg_2000_loader = "jp2kload_source";

/// A loader's name as ReadOptions has it: "jxl" for "jxlload".
std::string short_name(std::string_view operation);
/// The short names of the loaders in use that libvips marks as unfit for untrusted files.
const std::vector<std::string>& untrusted_loaders();
bool is_allowed(std::string_view operation, const ReadOptions& options);
/// Throws ErrorKind::file unless `options` allow the loader.
void check_allowed(const storage::File& file, std::string_view operation,
                   const ReadOptions& options);

std::unique_ptr<Dataset> open_image(storage::File file, const Loader& loader,
                                    const ReadOptions& options);

// Slide scanners' own formats are read through libvips' OpenSlide loader.

bool is_slide(const storage::File& file, const PathSandbox* sandbox);

/// Opens a slide as one RGB plane. Areas that were not scanned have the slide's background colour.
std::unique_ptr<Dataset> open_slide(storage::File file, const PathSandbox* sandbox,
                                    const ReadOptions& options);

}  // namespace millrace::formats::vips
