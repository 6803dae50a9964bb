#include "formats/metadata/iptc.hpp"

#include "formats/metadata/bytes.hpp"

namespace millrace::formats {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view photoshop_signature = "Photoshop 3.0\0"sv;
constexpr std::string_view iptc_resource = "8BIM\x04\x04";

}  // namespace

Blob iptc_records(std::string_view bytes) {
  if (bytes.starts_with('\x1C')) {
    return Blob(bytes);
  }
  bytes.remove_prefix(bytes.starts_with(photoshop_signature) ? photoshop_signature.size() : 0);
  // A resource is "8BIM", a number, a name and data. The last two each follow their length, and are
  // padded to an even size.
  for (ByteReader resources(bytes); resources.take(4) == "8BIM";) {
    const bool is_iptc = resources.take(2) == iptc_resource.substr(4);
    resources.take(resources.number(1) | 1);
    const std::string_view data = resources.take(resources.number(4));
    if (is_iptc) {
      return Blob(data);
    }
    resources.take(data.size() % 2);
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
    ByteReader fields(rest.substr(1));
    const auto record = fields.number<int>(1);
    const auto number = fields.number<int>(1);
    const auto stated = fields.number<std::uint64_t>(2);
    fields.take(stated > long_form ? fields.number<std::uint64_t>(stated - long_form) : stated);
    const std::string_view dataset = rest.substr(0, rest.size() - fields.rest().size());
    if (is_unwanted(record, number)) {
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
