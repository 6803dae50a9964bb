#include "formats/metadata/iptc.hpp"

#include "formats/metadata/bytes.hpp"

namespace millrace::formats {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view photoshop_signature = "Photoshop 3.0\0"sv;
constexpr std::string_view iptc_resource = "8BIM\x04\x04";

std::uint64_t made_even(std::uint64_t count) {
  return count + count % 2;
}

}  // namespace

Blob iptc_records(std::string_view bytes) {
  if (bytes.starts_with('\x1C')) {
    return Blob(bytes);
  }
  bytes.remove_prefix(bytes.starts_with(photoshop_signature) ? photoshop_signature.size() : 0);
  // A resource is its kind, a name with its length, and data with its length.
  while (bytes.starts_with("8BIM")) {
    const std::uint64_t length_offset = 6 + made_even(1 + unpack(part_of(bytes, 6, 1)));
    const std::uint64_t length = unpack(part_of(bytes, length_offset, 4));
    if (bytes.starts_with(iptc_resource)) {
      return Blob(part_of(bytes, length_offset + 4, length));
    }
    bytes = part_of(bytes, length_offset + 4 + made_even(length));
  }
  return {};
}

Blob without_iptc_datasets(const Blob& records,
                           const std::function<bool(int record, int dataset)>& is_unwanted) {
  // A dataset is a mark, two numbers, a length and its value. A length with its top bit set
  // counts the bytes of the real length, which follows.
  constexpr std::uint64_t long_form = 0x8000;
  std::string kept;
  std::string_view rest = records.text();
  bool has_removed = false;
  while (rest.size() >= 5 && rest.starts_with('\x1C')) {
    const std::uint64_t stated = unpack(rest.substr(3, 2));
    const std::uint64_t length_bytes = stated >= long_form ? stated - long_form : 0;
    const std::uint64_t length = length_bytes > 0 ? unpack(part_of(rest, 5, length_bytes)) : stated;
    const std::string_view dataset =
        rest.substr(0, 5 + length_bytes + std::min<std::uint64_t>(length, rest.size()));
    if (is_unwanted(static_cast<unsigned char>(rest[1]), static_cast<unsigned char>(rest[2]))) {
      has_removed = true;
    } else {
      kept += dataset;
    }
    rest.remove_prefix(dataset.size());
  }
  return has_removed ? Blob(kept) : records;
}

std::string photoshop_segment(const Blob& records) {
  std::string segment(photoshop_signature);
  segment.append(iptc_resource).append(2, '\0').append(pack(records.size(), 4));
  return segment.append(records.text()).append(records.size() % 2, '\0');
}

}  // namespace millrace::formats
