#include "info_command.hpp"

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "api/json.hpp"
#include "core/units.hpp"
#include "io/source.hpp"
#include "job/node.hpp"

namespace millrace::cli {
namespace {

const char* colour_name(Colour colour) {
  switch (colour) {
    case Colour::rgb:
      return "rgb";
    case Colour::cmyk:
      return "cmyk";
    case Colour::grey:
      break;
  }
  return "grey";
}

std::int64_t decoded_bytes(const ImageInfo& info) {
  return info.size.area() * info.pixel_bytes();
}

Json header_json(const std::filesystem::path& file, const io::Header& header) {
  const ImageInfo& info = header.info;
  const Size block = header.layout.grid.block;
  Json alpha;
  if (info.alpha) {
    alpha = {{"band", info.alpha->band}, {"associated", info.alpha->associated}};
  }
  return {{"path", file.string()},
          {"format", header.format},
          {"compression", text_or_null(header.compression)},
          {"width", info.size.width},
          {"height", info.size.height},
          {"bands", info.bands},
          {"type", traits(info.type).name},
          {"white", number_json(info.white)},
          {"colour", colour_name(info.colour)},
          {"alpha", alpha},
          {"nodata", info.nodata ? number_json(*info.nodata) : Json()},
          {"scaled", info.metadata.is_scaled()},
          {"icc_profile_bytes", info.icc_profile.size()},
          {"decoded_bytes", decoded_bytes(info)},
          {"block", {block.width, block.height}},
          {"sequential", header.layout.sequential},
          {"unread_metadata", header.unread_metadata}};
}

/// A row with no value is left out.
void print_info_row(std::string_view label, const std::string& value) {
  if (!value.empty()) {
    fmt::print("  {:<12} {}\n", label, value);
  }
}

void print_header(const std::filesystem::path& file, const io::Header& header) {
  const ImageInfo& info = header.info;
  const Size block = header.layout.grid.block;
  fmt::print("{}\n", file.string());
  print_info_row("format", header.format);
  print_info_row("compression", header.compression);
  print_info_row("size", fmt::format("{} x {}, {} decoded", info.size.width, info.size.height,
                                     format_bytes(decoded_bytes(info))));
  print_info_row("bands", fmt::format("{}, {}", info.bands, colour_name(info.colour)));
  print_info_row("type", fmt::format("{}, white {}", traits(info.type).name, info.white));
  if (info.alpha) {
    print_info_row("alpha", fmt::format("band {}{}", info.alpha->band,
                                        info.alpha->associated ? ", associated" : ""));
  }
  print_info_row("nodata", info.nodata ? fmt::format("{}", *info.nodata) : "none");
  print_info_row("scale", info.metadata.is_scaled() ? "stated, and not applied" : "");
  if (!info.icc_profile.empty()) {
    print_info_row("ICC profile", format_bytes(std::ssize(info.icc_profile)));
  }
  print_info_row("blocks", fmt::format("{} x {}, read {}", block.width, block.height,
                                       header.layout.sequential ? "from the top" : "in any order"));
  print_info_row("not kept", job::comma_list(header.unread_metadata));
}

}  // namespace

void info_command(const std::filesystem::path& file, bool json) {
  const std::unique_ptr<io::Source> source = io::open_image(file)->open_plane(0);
  if (json) {
    fmt::print("{}", json_text(header_json(file, source->header())));
  } else {
    print_header(file, source->header());
  }
}

}  // namespace millrace::cli
