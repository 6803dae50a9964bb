#include <libdeflate.h>

#include <array>
#include <cmath>
#include <memory>
#include <new>

#include "core/units.hpp"
#include "io/metadata/bytes.hpp"
#include "io/metadata/exif.hpp"
#include "io/metadata/xmp.hpp"
#include "io/vips/embedding.hpp"
#include "io/vips/inspection.hpp"

namespace millrace::io::vips {
namespace {

/// A chunk is its length, its type, its content and a checksum.
constexpr std::int64_t chunk_frame_bytes = 12;
constexpr std::int64_t png_signature_bytes = 8;
constexpr std::size_t colour_type_offset = 9;  ///< In the content of IHDR.
constexpr char indexed_colour = 3;
constexpr std::size_t most_palette_entries = 256;
constexpr double inches_per_metre = 1 / 0.0254;
/// Its keyword, no compression, no language and no translation.
constexpr std::string_view xmp_text_start{"XML:com.adobe.xmp\0\0\0\0\0", 22};

/// A PNG counts whole pixels to the metre, so 300 to the inch is stored as 11,811.
Resolution read_density(std::string_view content) {
  const auto across = static_cast<double>(unpack(part_of(content, 0, 4)));
  const auto down = static_cast<double>(unpack(part_of(content, 4, 4)));
  if (unpack(part_of(content, 8, 1)) == 0) {
    return {across, down, ResolutionUnit::none};
  }
  const auto per_inch = [](double per_metre) { return std::round(per_metre / inches_per_metre); };
  const auto was_per_inch = [&](double per_metre) {
    constexpr double finest_scan = 9600;
    return per_inch(per_metre) <= finest_scan &&
           std::abs(per_inch(per_metre) * inches_per_metre - per_metre) < 1;
  };
  return was_per_inch(across) && was_per_inch(down)
             ? Resolution{per_inch(across), per_inch(down), ResolutionUnit::inch}
             : Resolution{across / 100, down / 100, ResolutionUnit::centimetre};
}

void read_png_palette(std::int64_t offset, std::string_view content, Inspection& found) {
  std::string greys;
  found.metadata.palette.clear();
  for (std::size_t index = 0; index < std::min(content.size() / 3, most_palette_entries); ++index) {
    const auto wide = [&](std::size_t colour) {
      return static_cast<std::uint16_t>(257 * unpack(content.substr(3 * index + colour, 1)));
    };
    found.metadata.palette.push_back({wide(0), wide(1), wide(2)});
    greys.append(3, static_cast<char>(index));
  }
  found.index_patch = {offset, png_chunk("PLTE", greys)};
}

void read_png_chunk(const File& file, std::int64_t offset, std::string_view type,
                    std::int64_t length, Inspection& found) {
  const auto content = [&] { return file.peek(offset + 8, std::min(length, 64 * mib)); };
  if (type == "acTL" && big_endian_at(file, offset + 8, 4) > 1) {
    // libvips would take the first frame for the whole.
    file.fail(
        "an animated PNG ({} frames) is not supported; split it with `ffmpeg -i IN OUT%04d.png`",
        big_endian_at(file, offset + 8, 4));
  } else if (type == "pHYs") {
    found.metadata.set_resolution(read_density(content()));
  } else if (type == "gAMA") {
    // Viewers take an image with no gamma for sRGB.
    constexpr std::int64_t srgb_gamma = 45'455;
    if (std::abs(big_endian_at(file, offset + 8, 4) - srgb_gamma) > 1000) {
      found.unread_metadata = {"gamma"};
    }
  } else if (type == "tRNS") {
    found.has_clear_entries = true;
  } else if (type == "eXIf") {
    found.metadata.exif = Blob(content());
  } else if (type == "iTXt" && file.peek(offset + 8, xmp_text_start.size()) == xmp_text_start) {
    found.metadata.xmp = Blob(part_of(content(), xmp_text_start.size()));
  } else if (type == "PLTE" && big_endian_at(file, 16 + colour_type_offset, 1) == indexed_colour) {
    read_png_palette(offset, content(), found);
  }
}

std::string density_chunk(const Resolution& resolution) {
  const bool has_unit = resolution.unit != ResolutionUnit::none;
  const double factor = resolution.unit == ResolutionUnit::inch ? inches_per_metre : 100;
  const auto stored = [&](double value) {
    return pack(std::llround(std::clamp(value * factor, 1.0, 2e9)), 4);
  };
  return png_chunk("pHYs",
                   stored(resolution.across) + stored(resolution.down) + pack(has_unit ? 1 : 0, 1));
}

std::string profile_chunk(const Blob& profile) {
  const std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> compressor(
      libdeflate_alloc_compressor(6), libdeflate_free_compressor);
  if (!compressor) {
    throw std::bad_alloc();
  }
  std::string deflated(libdeflate_zlib_compress_bound(compressor.get(), profile.size()), '\0');
  deflated.resize(libdeflate_zlib_compress(compressor.get(), profile.data(), profile.size(),
                                           deflated.data(), deflated.size()));
  return png_chunk("iCCP", std::string("ICC profile").append(2, '\0') + deflated);
}

/// It has every entry, since an index beyond it would be an error.
std::string palette_chunk(std::vector<std::array<std::uint16_t, 3>> palette) {
  palette.resize(most_palette_entries);
  std::string content;
  for (const auto& entry : palette) {
    for (const std::uint16_t colour : entry) {
      content += pack(colour >> 8, 1);
    }
  }
  return png_chunk("PLTE", content);
}

}  // namespace

Inspection inspect_png(const File& file) {
  const Size size{big_endian_at(file, 16, 4), big_endian_at(file, 20, 4)};
  check_size(file, size);
  // One bit a pixel, at deflate's best ratio.
  constexpr std::int64_t most_pixels_per_byte = 8 * 1032;
  const std::int64_t file_bytes = file.size_bytes();
  if (size.area() / most_pixels_per_byte > file_bytes) {
    fail_too_many_pixels(file, size);
  }
  // Metadata may follow the pixels, where libvips does not look.
  constexpr int most_chunks = 1'000'000;
  Inspection found;
  std::int64_t offset = png_signature_bytes;
  for (int chunk = 0; chunk < most_chunks && offset + 8 <= file_bytes; ++chunk) {
    const std::string frame = file.peek(offset, 8);
    const auto length = static_cast<std::int64_t>(unpack(part_of(frame, 0, 4)));
    const std::string_view type = part_of(frame, 4);
    if (type == "IDAT" && offset + 8 + length > file_bytes) {
      file.fail("the PNG file is cut off or damaged (its pixels reach past its end)");
    }
    read_png_chunk(file, offset, type, length, found);
    offset = type == "IEND" ? file_bytes : offset + chunk_frame_bytes + length;
  }
  return found;
}

std::string png_chunk(std::string_view type, std::string_view content) {
  std::string chunk;
  chunk.reserve(content.size() + chunk_frame_bytes);
  chunk.append(pack(content.size(), 4)).append(type).append(content);
  chunk += pack(libdeflate_crc32(0, &chunk[4], chunk.size() - 4), 4);
  return chunk;
}

std::string png_plain_header(const ImageInfo& info) {
  constexpr std::array<char, 4> colour_types{0, 4, 2, 6};  // By the number of bands.
  return pack(info.size.width, 4) + pack(info.size.height, 4) +
         pack(8 * info.pixel_bytes() / info.bands, 1) + colour_types.at(info.bands - 1) +
         pack(0, 3);
}

std::string png_start(const ImageInfo& info) {
  const Metadata& metadata = info.metadata;
  std::string header = png_plain_header(info);
  std::string chunks = info.icc_profile.empty() ? "" : profile_chunk(info.icc_profile);
  if (!metadata.palette.empty() && info.pixel_bytes() == 1) {
    header.at(colour_type_offset) = indexed_colour;
    chunks += palette_chunk(metadata.palette);
  }
  if (const std::optional<Resolution> resolution = metadata.stated_resolution()) {
    chunks += density_chunk(*resolution);
  }
  if (const std::string exif = exif_block(info, false); !exif.empty()) {
    chunks += png_chunk("eXIf", exif);
  }
  if (!metadata.xmp.empty()) {
    chunks += png_chunk("iTXt", std::string(xmp_text_start) + current_xmp(info));
  }
  return "\x89PNG\r\n\x1a\n" + png_chunk("IHDR", header) + chunks;
}

}  // namespace millrace::io::vips
