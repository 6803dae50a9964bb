#include "formats/jpeg/scan.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace millrace::formats::jpeg {
namespace {

/// Copies a component's tables, and returns false if one is missing. `Codec` compresses or
/// decompresses.
template <typename Codec>
bool copy_component(const Codec& codec, const jpeg_component_info& info, JpegComponent& component) {
  const auto table_at = [](const auto& tables, int index) {
    return index >= 0 && index < std::ssize(tables) ? tables[index] : nullptr;
  };
  const JQUANT_TBL* quantisers = table_at(codec.quant_tbl_ptrs, info.quant_tbl_no);
  const std::array huffman{table_at(codec.dc_huff_tbl_ptrs, info.dc_tbl_no),
                           table_at(codec.ac_huff_tbl_ptrs, info.ac_tbl_no)};
  if (quantisers == nullptr || huffman[0] == nullptr || huffman[1] == nullptr) {
    return false;
  }
  if (codec.num_components > 1) {
    component.across = info.h_samp_factor;
    component.down = info.v_samp_factor;
  }
  std::ranges::copy(quantisers->quantval, component.quantisers.begin());
  for (std::size_t index = 0; index < huffman.size(); ++index) {
    JpegHuffmanTable& table = component.huffman.at(index);
    std::ranges::copy(std::span(huffman.at(index)->bits).subspan(1), table.counts.begin());
    std::ranges::copy(huffman.at(index)->huffval, table.symbols.begin());
  }
  return true;
}

template <typename Codec>
std::optional<JpegScan> copy_scan(const Codec& codec) {
  JpegScan scan{.width = static_cast<std::int32_t>(codec.image_width),
                .height = static_cast<std::int32_t>(codec.image_height),
                .component_count = codec.num_components,
                .is_ycbcr = codec.jpeg_color_space == JCS_YCbCr ? 1 : 0,
                .restart_interval = static_cast<std::int32_t>(codec.restart_interval)};
  for (int index = 0; index < codec.num_components; ++index) {
    if (!copy_component(codec, codec.comp_info[index], scan.components.at(index))) {
      return std::nullopt;
    }
  }
  return scan;
}

/// Whether the codes fit their lengths with none that is all ones, and no symbol is above
/// `highest`.
bool is_valid(const JpegHuffmanTable& table, int highest) {
  int unused_codes = 1;
  for (const int count : table.counts) {
    unused_codes = 2 * unused_codes - count;
  }
  const std::size_t symbols = std::accumulate(table.counts.begin(), table.counts.end(), 0);
  return unused_codes > 0 && symbols <= table.symbols.size() &&
         std::ranges::all_of(std::span(table.symbols).first(symbols),
                             [&](int symbol) { return symbol <= highest; });
}

/// Whether the kernels can upsample every component, and libjpeg would accept its tables.
bool has_plain_components(const JpegScan& scan) {
  const auto is_plain = [&](const JpegComponent& component) {
    const auto fits = [](std::uint32_t own, std::uint32_t first) {
      return std::has_single_bit(own) && own <= std::min(first, 4U);
    };
    return fits(component.across, scan.components[0].across) &&
           fits(component.down, scan.components[0].down) && is_valid(component.huffman[0], 15) &&
           is_valid(component.huffman[1], 255);
  };
  return std::ranges::all_of(std::span(scan.components).first(scan.component_count), is_plain) &&
         scan.blocks_in_rows(1) <=
             D_MAX_BLOCKS_IN_MCU * divide_up(scan.width, scan.mcu_size().width);
}

/// Whether the first scan has all coefficients of all components, in their order.
bool is_one_sequential_scan(const jpeg_decompress_struct& codec) {
  for (int index = 0; index < codec.comps_in_scan; ++index) {
    if (codec.cur_comp_info[index] != &codec.comp_info[index]) {
      return false;
    }
  }
  return codec.comps_in_scan == codec.num_components && codec.data_precision == 8 &&
         codec.progressive_mode == FALSE && codec.arith_code == FALSE && codec.Ss == 0 &&
         codec.Se == DCTSIZE2 - 1 && codec.Ah == 0 && codec.Al == 0;
}

}  // namespace

std::optional<FoundScan> find_scan(const storage::File& file, std::int64_t offset,
                                   std::int64_t bytes, std::span<const unsigned char> tables) {
  FileSource source(file, offset, kib);
  Decompressor libjpeg;
  if (!libjpeg.read_header(source, tables) || !is_one_sequential_scan(libjpeg.codec) ||
      source.next_offset() >= offset + bytes) {
    return std::nullopt;
  }
  const std::optional<JpegScan> scan = copy_scan(libjpeg.codec);
  if (!scan || !has_plain_components(*scan)) {
    return std::nullopt;
  }
  const jpeg_component_info& first = libjpeg.codec.comp_info[0];
  return FoundScan{*scan, {first.h_samp_factor, first.v_samp_factor}, source.next_offset()};
}

JpegScan scan_of(const jpeg_compress_struct& codec) {
  return copy_scan(codec).value();
}

}  // namespace millrace::formats::jpeg
