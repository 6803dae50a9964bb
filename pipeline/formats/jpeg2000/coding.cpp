#include "formats/jpeg2000/coding.hpp"

#include <algorithm>
#include <bit>
#include "formats/jpeg2000/format.hpp"
#include "formats/metadata/bytes.hpp"

namespace millrace::formats::jpeg2000 {
namespace {

/// The flag of a COD or COC segment which says that the sizes of precincts follow.
constexpr int states_precincts = 1;

std::size_t component_index_bytes(std::size_t component_count) {
  return component_count > 256 ? 2 : 1;
}

PacketOrder read_packet_order(const storage::File& file, ByteReader& fields) {
  const int order = fields.number<int>(1);
  if (order > static_cast<int>(PacketOrder::cprl)) {
    fail_damaged(file, "its progression order is unknown");
  }
  return static_cast<PacketOrder>(order);
}

CodingStyle read_coding_style(const storage::File& file, int flags, ByteReader& fields) {
  constexpr int part_1_flags = 7;
  if (flags > part_1_flags) {
    refuse_feature(file, "a coding style of Part 2");
  }
  const bool is_whole = fields.rest().size() >= 5;
  CodingStyle style{.decompositions = fields.number<int>(1)};
  const int width_exponent = fields.number<int>(1) + 2;
  const int height_exponent = fields.number<int>(1) + 2;
  style.block_flags = fields.number<int>(1);
  style.wavelet = fields.number<int>(1);
  const std::size_t resolutions = style.decompositions + 1;
  style.precinct_exponents = (flags & states_precincts) != 0 ? std::string(fields.take(resolutions))
                                                             : std::string(resolutions, '\xFF');
  // Above the lowest resolution, a precinct is halved to fit the subbands.
  const auto can_be_halved = [](char both) { return (both & 0x0F) != 0 && (both & 0xF0) != 0; };
  if (!is_whole || style.decompositions > max_decompositions ||
      width_exponent + height_exponent > 12 || style.precinct_exponents.size() != resolutions ||
      !std::ranges::all_of(part_of(style.precinct_exponents, 1), can_be_halved)) {
    fail_damaged(file, "its coding style is not valid");
  }
  style.code_block = {std::int64_t{1} << width_exponent, std::int64_t{1} << height_exponent};
  return style;
}

std::string coding_style_fields(const CodingStyle& style) {
  const auto exponent = [](std::int64_t side) {
    return pack(std::countr_zero(static_cast<std::uint64_t>(side)) - 2, 1);
  };
  return pack(style.decompositions, 1) + exponent(style.code_block.width) +
         exponent(style.code_block.height) + pack(style.block_flags, 1) + pack(style.wavelet, 1) +
         style.precinct_exponents.substr(0, style.decompositions + 1);
}

void read_progressions(const storage::File& file, ByteReader fields, std::size_t index_bytes,
                       std::vector<Progression>& progressions) {
  // Each progression costs a sweep over the tile's precincts. This is also OpenJPEG's limit.
  constexpr std::size_t most_progressions = 32;
  while (fields.rest().size() >= 5 + 2 * index_bytes) {
    if (progressions.size() == most_progressions) {
      refuse_feature(file, "more than 32 progressions in a tile");
    }
    Progression& next = progressions.emplace_back();
    next.first_resolution = fields.number<int>(1);
    next.first_component = fields.number<int>(index_bytes);
    next.end_layer = fields.number<int>(2);
    next.end_resolution = fields.number<int>(1);
    const int end_component = fields.number<int>(index_bytes);
    next.end_component = end_component > 0 ? end_component : next.end_component;
    next.order = read_packet_order(file, fields);
  }
}

/// Overrides `coding` with the members that are set in `stated`.
void override_with(const ComponentCoding& stated, ComponentCoding& coding) {
  if (!stated.style.precinct_exponents.empty()) {
    coding.style = stated.style;
  }
  if (!stated.quantization.empty()) {
    coding.quantization = stated.quantization;
  }
  if (!stated.region_shift.empty()) {
    coding.region_shift = stated.region_shift;
  }
}

}  // namespace

Size CodingStyle::precinct(int resolution) const {
  const auto both = static_cast<unsigned char>(precinct_exponents[resolution]);
  return {std::int64_t{1} << (both % 16), std::int64_t{1} << (both / 16)};
}

int CodingStyle::passes_in_segment(int first) const {
  constexpr int bypasses = 0x01;
  constexpr int terminates_each_pass = 0x04;
  constexpr int high_throughput = 0x40;
  if ((block_flags & high_throughput) != 0) {
    return first == 0 ? 1 : max_passes - first;
  }
  if ((block_flags & terminates_each_pass) != 0) {
    return 1;
  }
  if ((block_flags & bypasses) != 0) {
    // After ten passes, two raw passes alternate with one arithmetically coded pass.
    if (first < 10) {
      return 10 - first;
    }
    return (first - 10) % 3 == 0 ? 2 : 1;
  }
  return max_passes - first;
}

void CodingExtremes::include(const CodingStyle& style) {
  if (style.precinct_exponents.empty()) {
    return;
  }
  fewest_decompositions = std::min(fewest_decompositions, style.decompositions);
  most_decompositions = std::max(most_decompositions, style.decompositions);
  int segments = 0;
  for (int pass = 0; pass < max_passes; pass += style.passes_in_segment(pass)) {
    ++segments;
  }
  most_segments = std::max(most_segments, segments);
  is_irreversible = is_irreversible || style.wavelet == 0;
  smallest_code_block = smaller(smallest_code_block, style.code_block);
  largest_code_block = {std::max(largest_code_block.width, style.code_block.width),
                        std::max(largest_code_block.height, style.code_block.height)};
  for (int level = 0; level <= style.decompositions; ++level) {
    Size& smallest = smallest_precincts.at(level);
    smallest = smaller(smallest, style.precinct(style.decompositions - level));
  }
}

bool CodingReader::takes(int code) {
  return code == marker::cod || code == marker::coc || code == marker::qcd || code == marker::qcc ||
         code == marker::rgn || code == marker::poc;
}

void CodingReader::read(int code, std::string_view content) {
  // A style byte, and two bytes for each subband.
  constexpr std::size_t quantization_bytes = 1 + 2 * (3 * max_decompositions + 1);
  const std::size_t index_bytes = component_index_bytes(component_count_);
  ByteReader fields(content);
  if (code == marker::poc) {
    read_progressions(file_, fields, index_bytes, general_.progressions);
  } else if (code == marker::cod) {
    const int flags = fields.number<int>(1);
    general_.order = read_packet_order(file_, fields);
    general_.layers = fields.number<int>(2);
    general_.component_transform = fields.number<int>(1);
    default_.style = read_coding_style(file_, flags, fields);
    if (general_.layers == 0) {
      fail_damaged(file_, "it has no quality layer");
    }
  } else if (code == marker::qcd) {
    default_.quantization = fields.take(quantization_bytes);
  } else {
    const auto index = fields.number<std::size_t>(index_bytes);
    if (index >= component_count_) {
      fail_damaged(file_, "a header describes a component that the image lacks");
    }
    if (code == marker::coc) {
      const int flags = fields.number<int>(1);
      own_[index].style = read_coding_style(file_, flags, fields);
    } else if (code == marker::qcc) {
      own_[index].quantization = fields.take(quantization_bytes);
    } else {
      own_[index].region_shift = fields.take(2);
    }
  }
}

void CodingReader::apply_to(Coding& coding) const {
  if (general_.layers > 0) {
    coding.order = general_.order;
    coding.layers = general_.layers;
    coding.component_transform = general_.component_transform;
  }
  if (!general_.progressions.empty()) {
    coding.progressions = general_.progressions;
  }
  coding.components.resize(component_count_);
  for (ComponentCoding& component : coding.components) {
    override_with(default_, component);
  }
  for (const auto& [index, own] : own_) {
    override_with(own, coding.components[index]);
  }
}

void CodingReader::widen(CodingExtremes& extremes) const {
  extremes.most_layers = std::max(extremes.most_layers, general_.layers);
  extremes.include(default_.style);
  for (const auto& [index, own] : own_) {
    extremes.include(own.style);
  }
}

std::string marker_segment(int code, std::string_view content) {
  return (pack(code, 2) + pack(content.size() + 2, 2)).append(content);
}

std::string coding_segments(const Coding& coding) {
  const ComponentCoding& first = coding.components.front();
  const std::string flags = pack(states_precincts, 1);
  std::string segments = marker_segment(
      marker::cod, flags + pack(static_cast<int>(coding.order), 1) + pack(coding.layers, 2) +
                       pack(coding.component_transform, 1) + coding_style_fields(first.style));
  segments += marker_segment(marker::qcd, first.quantization);
  for (std::size_t index = 0; index < coding.components.size(); ++index) {
    const ComponentCoding& own = coding.components[index];
    const std::string name = pack(index, component_index_bytes(coding.components.size()));
    if (own.style != first.style) {
      segments += marker_segment(marker::coc, name + flags + coding_style_fields(own.style));
    }
    if (own.quantization != first.quantization) {
      segments += marker_segment(marker::qcc, name + own.quantization);
    }
    if (!own.region_shift.empty()) {
      segments += marker_segment(marker::rgn, name + own.region_shift);
    }
  }
  return segments;
}

}  // namespace millrace::formats::jpeg2000
