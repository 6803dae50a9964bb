#include <libdeflate.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include "core/units.hpp"
#include "formats/compression/codec.hpp"
#include "formats/metadata/bytes.hpp"
#include "formats/metadata/exif.hpp"
#include "formats/metadata/profiles.hpp"
#include "formats/metadata/xmp.hpp"
#include "formats/vips/embedding.hpp"
#include "formats/vips/inspection.hpp"

namespace millrace::formats::vips {
namespace {

/// A chunk is its length, its type, its content and a checksum of the last two.
constexpr std::int64_t chunk_frame_bytes = 12;

constexpr std::size_t colour_type_offset = 9;  ///< The offset within the content of IHDR.
constexpr char indexed_colour = 3;
constexpr std::size_t max_palette_entries = 256;
/// The start of an iTXt chunk of XMP: the keyword, no compression, no language and no translation.
constexpr std::string_view xmp_text_start{"XML:com.adobe.xmp\0\0\0\0\0", 22};

Resolution read_density(std::string_view content) {
  ByteReader fields(content);
  const auto across = fields.number<double>(4);
  const auto down = fields.number<double>(4);
  return fields.number(1) == 0 ? Resolution{across, down, ResolutionUnit::none}
                               : resolution_per_metre(across, down);
}

void read_png_palette(std::int64_t offset, std::string_view content, Inspection& found) {
  std::string greys;
  found.metadata.palette.clear();
  ByteReader colours(content);
  const auto wide = [&] { return static_cast<std::uint16_t>(257 * colours.number(1)); };
  for (std::size_t index = 0; index < std::min(content.size() / 3, max_palette_entries); ++index) {
    found.metadata.palette.push_back({wide(), wide(), wide()});
    greys.append(3, static_cast<char>(index));
  }
  found.index_patch = {offset, png_chunk("PLTE", greys)};
}

bool is_one_of(std::string_view type, std::initializer_list<std::string_view> types) {
  return std::ranges::count(types, type) > 0;
}

/// Whether a text chunk really holds EXIF, XMP or similar metadata, or a copy of EXIF's
/// orientation. Such metadata is parsed elsewhere, and a copy as text would go out of date.
bool holds_other_metadata(std::string_view content) {
  const std::string_view keyword = content.substr(0, content.find('\0'));
  return keyword.starts_with("Raw profile type ") || keyword.starts_with("exif:thumbnail:") ||
         is_one_of(keyword, {"XML:com.adobe.xmp", "exif:Orientation", "exif:MakerNote"});
}

void read_png_text(const storage::File& file, const ChunkExtent& chunk, Metadata& metadata) {
  const std::string content = chunk.content(file).value_or("");
  if (chunk.type == "iTXt" && content.starts_with(xmp_text_start)) {
    metadata.xmp = Blob(part_of(content, xmp_text_start.size()));
  } else if (!content.empty() && !holds_other_metadata(content)) {
    metadata.png.text.push_back({chunk.type, Blob(content)});
  }
}

void read_png_chunk(const storage::File& file, const ChunkExtent& chunk, bool is_indexed,
                    Inspection& found) {
  const auto content = [&] {
    return file.peek(chunk.offset + 8, std::min(chunk.length, 64 * mib));
  };
  const std::string& type = chunk.type;
  Metadata& metadata = found.metadata;
  if (type == "pHYs") {
    metadata.set_resolution(read_density(content()));
  } else if (is_one_of(type, {"cICP", "iCCP", "sRGB", "gAMA", "cHRM", "mDCV", "cLLI"})) {
    if (const std::optional<std::string> checked = chunk.content(file)) {
      metadata.png.colour.push_back({type, Blob(*checked)});
    }
  } else if (is_one_of(type, {"tEXt", "zTXt", "iTXt"})) {
    read_png_text(file, chunk, metadata);
  } else if (type == "eXIf") {
    metadata.exif = Blob(content());
  } else if (type == "tRNS" && is_indexed) {
    metadata.png.palette_alpha = Blob(part_of(content(), 0, max_palette_entries));
  } else if (type == "PLTE" && is_indexed) {
    read_png_palette(chunk.offset, content(), found);
  }
}

/// Returns a function that makes the declared profile. It is empty if libvips finds the profile
/// itself, or if the colours are sRGB. The chunks rank as cICP, iCCP, sRGB, and last gAMA with
/// cHRM.
std::function<Blob(Colour)> declared_png_profile(const std::vector<PngChunk>& chunks) {
  const auto content_of = [&](std::string_view type) {
    const auto found = std::ranges::find(chunks, type, &PngChunk::type);
    return found == chunks.end() ? std::string_view() : found->content.text();
  };
  if (const std::string_view codes = content_of("cICP"); codes.size() == 4) {
    const auto code = [&](int index) { return static_cast<int>(unpack(codes.substr(index, 1))); };
    return std::bind_front(profile_for_codes, ColourCodes{code(0), code(1), code(3) != 0});
  }
  // Both chunks count in units of 1/100,000.
  const auto number = [&](std::string_view type, std::size_t index) {
    return static_cast<double>(unpack(part_of(content_of(type), 4 * index, 4))) / 100'000;
  };
  std::optional<double> gamma;
  std::optional<Chromaticities> primaries;
  // A gamma of 1/2.2 is how writers approximate sRGB's curve.
  if (const double stated = number("gAMA", 0); stated > 0 && std::abs(stated - 1 / 2.2) > 0.01) {
    gamma = 1 / stated;
  }
  if (content_of("cHRM").size() == 4 * Chromaticities().size() && number("cHRM", 1) > 0) {
    std::ranges::generate(primaries.emplace(), [&, index = std::size_t{0}]() mutable {
      return number("cHRM", index++);
    });
  }
  if (!content_of("iCCP").empty() || !content_of("sRGB").empty() || (!gamma && !primaries)) {
    return nullptr;
  }
  return std::bind_front(profile_for_gamma, gamma, primaries);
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
  std::string deflated(deflate_encoding.worst_bytes(std::ssize(profile)), '\0');
  deflated.resize(
      deflate_encoding.make(6)->encode(profile, std::as_writable_bytes(std::span(deflated))));
  return png_chunk("iCCP", std::string("ICC profile").append(2, '\0') + deflated);
}

/// Makes a PLTE chunk with all 256 entries, since an index beyond the palette would be an error.
std::string palette_chunk(std::vector<std::array<std::uint16_t, 3>> palette) {
  palette.resize(max_palette_entries);
  std::string content;
  for (const auto& entry : palette) {
    for (const std::uint16_t colour : entry) {
      content += pack(colour >> 8, 1);
    }
  }
  return png_chunk("PLTE", content);
}

std::string joined_chunks(const std::vector<PngChunk>& chunks) {
  std::string bytes;
  for (const PngChunk& chunk : chunks) {
    bytes += png_chunk(chunk.type, chunk.content.text());
  }
  return bytes;
}

std::string colour_chunks(const ImageInfo& info) {
  const PngChunks& png = info.metadata.png;
  if (!png.colour.empty() && png.colour_profile == info.icc_profile) {
    return joined_chunks(png.colour);
  }
  return info.icc_profile.empty() ? "" : profile_chunk(info.icc_profile);
}

}  // namespace

std::optional<std::string> ChunkExtent::content(const storage::File& file) const {
  if (offset + chunk_frame_bytes + length > file.size_bytes()) {
    return std::nullopt;
  }
  const std::string checked = file.peek(offset + 4, 4 + length);
  if (pack(libdeflate_crc32(0, checked.data(), checked.size()), 4) !=
      file.peek(offset + 8 + length, 4)) {
    return std::nullopt;
  }
  return checked.substr(4);
}

void for_each_png_chunk(const storage::File& file,
                        const std::function<void(const ChunkExtent&)>& visit) {
  constexpr int max_chunks = 4'000'000;
  const std::int64_t file_bytes = file.size_bytes();
  std::int64_t offset = std::ssize(png_signature);
  for (int count = 0; count < max_chunks && offset + 8 <= file_bytes; ++count) {
    const std::string frame = file.peek(offset, 8);
    const ChunkExtent chunk{std::string(part_of(frame, 4)), offset, ByteReader(frame).number(4)};
    visit(chunk);
    offset = chunk.type == "IEND" ? file_bytes : offset + chunk_frame_bytes + chunk.length;
  }
}

std::string png_chunk(std::string_view type, std::string_view content) {
  std::string chunk;
  chunk.reserve(content.size() + chunk_frame_bytes);
  chunk.append(pack(content.size(), 4)).append(type).append(content);
  chunk += pack(libdeflate_crc32(0, &chunk[4], chunk.size() - 4), 4);
  return chunk;
}

Inspection inspect_png(const storage::File& file) {
  if (file.peek(12, 4) == "CgBI") {
    file.fail(
        "Apple's CgBI variant of PNG is not supported; convert it with `xcrun pngcrush "
        "-revert-iphone-optimizations IN OUT.png`");
  }
  const Size size{big_endian_at(file, 16, 4), big_endian_at(file, 20, 4)};
  check_size(file, size);
  // No PNG is denser than one bit a pixel at deflate's best ratio, which is 1032 to 1.
  constexpr std::int64_t max_pixels_per_byte = 8 * 1032;
  const std::int64_t file_bytes = file.size_bytes();
  if (size.area() / max_pixels_per_byte > file_bytes) {
    fail_too_many_pixels(file, size);
  }
  Inspection found;
  const auto bits = static_cast<int>(big_endian_at(file, 16 + colour_type_offset - 1, 1));
  const bool is_indexed = big_endian_at(file, 16 + colour_type_offset, 1) == indexed_colour;
  if (bits > 0 && bits < 8 && !is_indexed) {
    found.depth = Depth::stretched(bits);
  }
  // Metadata may follow the pixels, where libvips does not look.
  bool is_animated = false;
  for_each_png_chunk(file, [&](const ChunkExtent& chunk) {
    if (chunk.type == "IDAT" && chunk.offset + 8 + chunk.length > file_bytes) {
      fail_damaged(file, "PNG", "its pixels reach past its end");
    }
    is_animated =
        is_animated || (chunk.type == "acTL" && big_endian_at(file, chunk.offset + 8, 4) > 1);
    read_png_chunk(file, chunk, is_indexed, found);
  });
  found.make_profile = declared_png_profile(found.metadata.png.colour);
  if (is_animated) {
    inspect_png_frames(file, size, found);
  }
  return found;
}

std::string png_plain_header(const ImageInfo& info) {
  constexpr std::array<char, 4> colour_types{0, 4, 2, 6};  // This is indexed by bands - 1.
  return pack(info.size.width, 4) + pack(info.size.height, 4) +
         pack(8 * info.pixel_bytes() / info.bands, 1) + colour_types.at(info.bands - 1) +
         pack(0, 3);
}

std::string png_start(const ImageInfo& info) {
  const Metadata& metadata = info.metadata;
  std::string header = png_plain_header(info);
  std::string chunks = colour_chunks(info);
  if (!metadata.palette.empty() && info.pixel_bytes() == 1) {
    header.at(colour_type_offset) = indexed_colour;
    chunks += palette_chunk(metadata.palette);
    const Blob& alpha = metadata.png.palette_alpha;
    chunks += alpha.empty() ? "" : png_chunk("tRNS", alpha.text());
  }
  if (const std::optional<Resolution> resolution = metadata.stated_resolution()) {
    chunks += density_chunk(*resolution);
  }
  if (const std::string exif = exif_block(info, false); !exif.empty()) {
    chunks += png_chunk("eXIf", exif);
  }
  if (const std::string xmp = current_xmp(info); !xmp.empty()) {
    chunks += png_chunk("iTXt", std::string(xmp_text_start) + xmp);
  }
  chunks += joined_chunks(metadata.png.text);
  return std::string(png_signature) + png_chunk("IHDR", header) + chunks;
}

}  // namespace millrace::formats::vips
