#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>
#include "core/geometry.hpp"
#include "storage/file.hpp"

// The parameters with which a tile was coded, and the marker segments that state them.
namespace millrace::formats::jpeg2000 {

constexpr int max_decompositions = 32;
/// The coding passes of a code-block with 31 bit-planes, which is more than OpenJPEG decodes.
constexpr int max_passes = 91;

/// How one component is transformed and cut into code-blocks, as a COD or COC segment says.
struct CodingStyle {
  int decompositions = 0;
  Size code_block;
  int block_flags = 0;  ///< The switches of the block coder.
  int wavelet = 0;      ///< 0 for the irreversible 9/7 filter, and 1 for the reversible 5/3 filter.
  /// For each resolution from the lowest, a byte with the exponents of its precincts' sides.
  std::string precinct_exponents;

  Size precinct(int resolution) const;
  /// How many coding passes, from pass `first` on, belong to the same codeword segment as it does.
  int passes_in_segment(int first) const;

  bool operator==(const CodingStyle&) const = default;
};

struct ComponentCoding {
  CodingStyle style;
  std::string quantization;  ///< The parameters of a QCD or QCC segment, which are only passed on.
  std::string region_shift;  ///< The same for an RGN segment, if there is one.
};

/// The letters name the loops over layers, resolutions, components and positions, outermost first.
enum class PacketOrder { lrcp, rlcp, rpcl, pcrl, cprl };

/// A run of packets. Each range excludes its end, and packets that an earlier run had are left out.
struct Progression {
  PacketOrder order = PacketOrder::lrcp;
  int first_resolution = 0;
  int end_resolution = max_decompositions + 1;
  int first_component = 0;
  int end_component = INT32_MAX;
  int end_layer = INT32_MAX;
};

struct Coding {
  PacketOrder order = PacketOrder::lrcp;
  std::vector<Progression> progressions;  ///< If there are any, they replace `order`.
  int layers = 0;
  int component_transform = 0;
  std::vector<ComponentCoding> components;
};

/// The extremes of all the coding styles in a codestream, which bound the memory of any tile.
struct CodingExtremes {
  int fewest_decompositions = max_decompositions;
  int most_decompositions = 0;
  int most_layers = 1;
  int most_segments = 1;  ///< The codeword segments of one code-block.
  bool is_irreversible = false;
  Size smallest_code_block{1024, 1024};
  Size largest_code_block;
  /// By reduced level, from the full size down.
  std::array<Size, max_decompositions + 1> smallest_precincts;

  CodingExtremes() { smallest_precincts.fill({INT32_MAX, INT32_MAX}); }
  void include(const CodingStyle& style);
};

/// Collects the segments of the main header, or of all the headers of one tile.
class CodingReader {
 public:
  /// `file` must outlive the reader.
  CodingReader(const storage::File& file, std::size_t component_count)
      : file_(file), component_count_(component_count) {}

  static bool takes(int code);
  void read(int code, std::string_view content);

  /// Overrides `coding` with what was read. A segment for one component wins over one for all.
  void apply_to(Coding& coding) const;
  void widen(CodingExtremes& extremes) const;

 private:
  const storage::File& file_;
  std::size_t component_count_;
  Coding general_;  ///< Its `components` stay empty, and it has no layers until a COD is read.
  ComponentCoding default_;
  std::map<std::size_t, ComponentCoding> own_;
};

/// A marker, its length and its content.
std::string marker_segment(int code, std::string_view content);

/// The segments that state `coding` in a main header. They state no `progressions`.
std::string coding_segments(const Coding& coding);

}  // namespace millrace::formats::jpeg2000
