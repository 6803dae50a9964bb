#include "formats/sink.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <string>

#include "core/error.hpp"
#include "core/text.hpp"
#include "formats/tiff/tiff_sink.hpp"
#include "formats/vips/conversion.hpp"
#include "formats/vips/savers.hpp"
#include "formats/vips/vips_sink.hpp"

namespace millrace::formats {
namespace {

/// Null for a TIFF.
const vips::Saver* saver_for(const std::filesystem::path& path) {
  const std::string extension = lower_case(path.extension());
  if (extension == ".tif" || extension == ".tiff") {
    return nullptr;
  }
  const vips::Saver* saver = vips::find_saver(extension);
  if (saver == nullptr) {
    fail(ErrorKind::job, "{}: the extension chooses the format, and must be one of .tif, .tiff, {}",
         path.string(), vips::saver_extensions());
  }
  return saver;
}

void check_layout(const std::filesystem::path& path, bool as_tiff, const OutputFormat& format) {
  if (!as_tiff && format.layout != Layout::plain) {
    fail(ErrorKind::job, "{}: only a TIFF has a layout with levels; remove it, or write a .tif",
         path.string());
  }
  if (format.is_stack && (!as_tiff || format.layout == Layout::cog)) {
    fail(ErrorKind::job,
         "{}: the input has several planes, and {} holds one; put {{page}} in the path, give the "
         "input a page, or write a {}",
         path.string(), as_tiff ? "a COG" : "this format", as_tiff ? "pyramid" : ".tif");
  }
}

}  // namespace

bool can_be_made_in_parts(const std::filesystem::path& path) {
  return saver_for(path) == nullptr;
}

bool holds_icc_profile(const std::filesystem::path& path) {
  const vips::Saver* saver = saver_for(path);
  return saver == nullptr || saver->holds_profile;
}

bool is_lossy(const std::filesystem::path& path) {
  const vips::Saver* saver = saver_for(path);
  return saver != nullptr && saver->setting == vips::Saver::Setting::quality;
}

bool is_tiff(const std::filesystem::path& path) {
  return saver_for(path) == nullptr;
}

bool holds_alpha(const std::filesystem::path& path) {
  const vips::Saver* saver = saver_for(path);
  return saver == nullptr || saver->holds_alpha;
}

std::string_view media_type_of(const std::filesystem::path& path) {
  const vips::Saver* saver = saver_for(path);
  return saver ? saver->media_type : "image/tiff";
}

OutputFormat keys_that_apply(const std::filesystem::path& path, OutputFormat format) {
  using Setting = vips::Saver::Setting;
  const vips::Saver* saver = saver_for(path);
  if (saver ? saver->setting != Setting::quality : format.compression != Compression::jpeg) {
    format.quality.reset();
  }
  if (saver == nullptr) {
    return format;
  }
  const bool is_deflate = format.compression.value_or(Compression::deflate) == Compression::deflate;
  if (format.compression_level && is_deflate && saver->setting == Setting::compression_level) {
    format.compression_level = std::min(*format.compression_level, vips::highest_level);
  } else {
    format.compression_level.reset();
  }
  return {.compression_level = format.compression_level,
          .quality = format.quality,
          .sync = format.sync};
}

std::vector<Layer> sink_parts(const std::filesystem::path& path, const ImageInfo& info,
                              const OutputFormat& format) {
  return saver_for(path) ? std::vector<Layer>(1) : tiff::sink_parts(path, info, format);
}

BlockLayout sink_layout(const std::filesystem::path& path, const ImageInfo& info,
                        const OutputFormat& format, Layer part) {
  const vips::Saver* saver = saver_for(path);
  check_layout(path, saver == nullptr, format);
  return saver ? vips::sink_layout(*saver, path, info, format)
               : tiff::sink_layout(path, info, format, part);
}

Revision sink_revision(const std::filesystem::path& path, const ImageInfo& info,
                       const OutputFormat& format) {
  if (const vips::Saver* saver = saver_for(path)) {
    return vips::conversion_for(*saver, info).revision;
  }
  return info.masked && format.layout == Layout::ome ? Revision::second : Revision::first;
}

std::vector<std::string> sink_losses(const std::filesystem::path& path, const ImageInfo& info,
                                     const OutputFormat& format) {
  std::vector<std::string> losses;
  const std::vector<Layer> parts = sink_parts(path, info, format);
  if (info.masked && std::ranges::none_of(parts, &Layer::is_mask)) {
    losses.push_back(fmt::format(
        "{}: it holds neither a mask nor alpha, so masked pixels will be 0", path.string()));
  }
  const vips::Saver* saver = saver_for(path);
  if (!info.metadata.palette.empty() && !info.metadata.png.palette_alpha.empty() &&
      (saver == nullptr || !saver->holds_palette)) {
    losses.push_back(
        fmt::format("{}: it cannot hold the palette's transparency; a .png can", path.string()));
  }
  if (saver != nullptr) {
    if (const std::vector<std::string> lost =
            vips::unwritten_metadata(*saver, vips::conversion_for(*saver, info).written);
        !lost.empty()) {
      losses.push_back(fmt::format("{}: {} cannot hold the image's {}; a .tif can", path.string(),
                                   saver->name, fmt::join(lost, ", ")));
    }
  }
  return losses;
}

std::unique_ptr<DatasetWriter> create_sink(const std::filesystem::path& path, const Stack& stack,
                                           const OutputFormat& format) {
  const vips::Saver* saver = saver_for(path);
  return saver ? vips::create_sink(*saver, path, stack.groups.front().info, format)
               : tiff::create_sink(path, stack, format);
}

}  // namespace millrace::formats
