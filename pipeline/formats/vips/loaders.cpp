#include "formats/vips/loaders.hpp"

#include <algorithm>
#include <iterator>

#include "core/units.hpp"
#include "formats/metadata/bytes.hpp"
#include "formats/vips/library.hpp"

namespace millrace::formats::vips {
namespace {

using namespace std::string_view_literals;

bool has_at(std::string_view start, std::size_t offset, std::string_view magic) {
  return part_of(start, offset).starts_with(magic);
}

bool is_heif(std::string_view start) {
  constexpr std::array still_brands{"ftypheic"sv, "ftypheix"sv, "ftypmif1"sv, "ftypavif"sv};
  return std::ranges::any_of(still_brands, [&](auto brand) { return has_at(start, 4, brand); });
}

bool is_bmp(std::string_view start) {
  constexpr std::array<std::uint64_t, 7> header_sizes{12, 40, 52, 56, 64, 108, 124};
  return start.starts_with("BM") &&
         std::ranges::count(header_sizes, unpack(part_of(start, 14, 4), std::endian::little)) > 0;
}

bool is_pnm(std::string_view start) {
  return start.size() > 2 && start[0] == 'P' && start[1] >= '1' && start[1] <= '6' &&
         (g_ascii_isspace(start[2]) || start[2] == '#');
}

constexpr std::array loaders{
    Loader{.name = "PNG",
           .extensions = {".png"},
           .operation = "pngload_source",
           .recognises = [](std::string_view start) { return start.starts_with("\x89PNG"); },
           .inspect = inspect_png,
           .open_frames = open_png_frames,
           .fixed_bytes = 2 * mib},
    Loader{.name = "JPEG",
           .extensions = {".jpg", ".jpeg", ".jpe", ".jfif"},
           .operation = "jpegload_source",
           .recognises = [](std::string_view start) { return start.starts_with("\xFF\xD8\xFF"); },
           .inspect = inspect_jpeg,
           .fixed_bytes = 2 * mib},
    Loader{.name = "PNM",
           .extensions = {".pbm", ".pgm", ".ppm", ".pnm"},
           .operation = "ppmload_source",
           .recognises = is_pnm,
           .inspect = inspect_pnm,
           .fixed_bytes = 2 * mib},
    Loader{.name = "WebP",
           .extensions = {".webp"},
           .operation = "webpload_source",
           .recognises =
               [](std::string_view start) {
                 return start.starts_with("RIFF") && has_at(start, 8, "WEBP");
               },
           .inspect = inspect_webp,
           .has_frames = true,
           .open_frames = open_webp_frames,
           .held_bytes_per_sample = 6,
           .fixed_bytes = 4 * mib},
    Loader{.name = "GIF",
           .extensions = {".gif"},
           .operation = "gifload_source",
           .recognises = [](std::string_view start) { return start.starts_with("GIF8"); },
           .inspect = inspect_gif,
           .has_frames = true,
           .open_frames = open_gif_frames,
           .held_bytes_per_sample = 4,
           .fixed_bytes = 4 * mib},
    Loader{.name = "BMP",
           .extensions = {".bmp"},
           .operation = "magickload_buffer",
           .recognises = is_bmp,
           .inspect = inspect_bmp,
           .held_bytes_per_sample = 18,
           .fixed_bytes = 16 * mib},
    Loader{.name = "HEIF",
           .extensions = {".heic", ".heif", ".avif"},
           .operation = "heifload_source",
           .recognises = is_heif,
           .inspect = inspect_heif,
           .has_frames = true,
           .applies_orientation = true,
           .held_bytes_per_sample = 8,
           .fixed_bytes = 32 * mib},
    Loader{.name = "JPEG XL",
           .extensions = {".jxl"},
           .operation = "jxlload_source",
           .recognises =
               [](std::string_view start) {
                 return has_at(start, 4, "JXL ") || start.starts_with("\xFF\x0A");
               },
           .inspect = inspect_jpeg_xl,
           .applies_orientation = true,
           .held_bytes_per_sample = 16,
           .fixed_bytes = 16 * mib},
};

std::vector<std::string> find_untrusted_loaders() {
  start_library();
  std::vector<const char*> operations{slide_loader, jpeg_2000_loader};
  std::ranges::transform(loaders, std::back_inserter(operations), &Loader::operation);
  std::vector<std::string> names;
  for (const char* operation : operations) {
    const auto* found =
        reinterpret_cast<const VipsOperationClass*>(vips_class_find("VipsOperation", operation));
    if (found == nullptr || (found->flags & VIPS_OPERATION_UNTRUSTED) != 0) {
      names.push_back(short_name(operation));
    }
  }
  return names;
}

}  // namespace

std::string short_name(std::string_view operation) {
  return std::string(operation.substr(0, operation.find("load")));
}

const std::vector<std::string>& untrusted_loaders() {
  static const std::vector<std::string> names = find_untrusted_loaders();
  return names;
}

bool is_allowed(std::string_view operation, const ReadOptions& options) {
  const std::string name = short_name(operation);
  return !options.allowed_loaders || std::ranges::count(untrusted_loaders(), name) == 0 ||
         std::ranges::count(*options.allowed_loaders, name) > 0;
}

void check_allowed(const storage::File& file, std::string_view operation,
                   const ReadOptions& options) {
  if (!is_allowed(operation, options)) {
    file.fail(
        "libvips' {0} loader is not meant for untrusted files, so the server reads this only with "
        "--allow-loaders {0}",
        short_name(operation));
  }
}

std::span<const Loader> all_loaders() {
  return loaders;
}

const Loader& loader_named(std::string_view name) {
  const auto* found = std::ranges::find(loaders, name, &Loader::name);
  ensure(found != loaders.end(), "the loader exists");
  return *found;
}

}  // namespace millrace::formats::vips
