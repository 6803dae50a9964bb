#include <algorithm>
#include <functional>

#include "formats/metadata/bytes.hpp"
#include "formats/metadata/profiles.hpp"
#include "formats/vips/boxes.hpp"
#include "formats/vips/inspection.hpp"

namespace millrace::formats::vips {
namespace {

/// Some boxes begin with a version and flags.
constexpr std::int64_t version_and_flags_bytes = 4;

/// An empty box if there is none of that type.
Box first_box(const std::vector<Box>& boxes, std::string_view type) {
  const auto found = std::ranges::find(boxes, type, &Box::type);
  return found == boxes.end() ? Box() : *found;
}

std::vector<Box> boxes_in(const storage::File& file, const Box& parent,
                          std::int64_t skipped_bytes = 0) {
  return read_boxes(file, parent.offset + skipped_bytes, parent.bytes - skipped_bytes);
}

/// The numbers, counted from 1, of the properties that an ipma box gives to an item.
std::vector<std::uint64_t> property_numbers(std::string_view ipma, std::uint64_t item) {
  const auto take = [&](std::size_t bytes) {
    const std::uint64_t value = unpack(part_of(ipma, 0, bytes));
    ipma = part_of(ipma, bytes);
    return value;
  };
  const std::size_t item_bytes = take(1) == 0 ? 2 : 4;
  const bool has_wide_numbers = (take(3) & 1) != 0;
  std::vector<std::uint64_t> numbers;
  for (std::uint64_t entries = take(4); entries > 0 && !ipma.empty(); --entries) {
    const bool is_wanted = take(item_bytes) == item;
    for (std::uint64_t count = take(1); count > 0; --count) {
      // The top bit says whether the property is essential.
      const std::uint64_t number = has_wide_numbers ? take(2) & 0x7FFF : take(1) & 0x7F;
      if (is_wanted) {
        numbers.push_back(number);
      }
    }
  }
  return numbers;
}

/// The colr boxes of the primary image. A grid may leave them to its tiles.
std::vector<Box> primary_colour_boxes(const storage::File& file, const std::vector<Box>& meta) {
  const std::vector<Box> lists = boxes_in(file, first_box(meta, "iprp"));
  const std::vector<Box> properties = boxes_in(file, first_box(lists, "ipco"));
  const std::uint64_t primary =
      unpack(part_of(first_box(meta, "pitm").content(file), version_and_flags_bytes, 4));
  std::vector<Box> found;
  for (const std::uint64_t number :
       property_numbers(first_box(lists, "ipma").content(file), primary)) {
    if (number >= 1 && number <= properties.size() && properties[number - 1].type == "colr") {
      found.push_back(properties[number - 1]);
    }
  }
  return found.empty() ? std::vector{first_box(properties, "colr")} : found;
}

}  // namespace

// libvips reads an ICC profile, but ignores colours that are declared by number.
Inspection inspect_heif(const storage::File& file) {
  const std::vector<Box> meta = boxes_in(
      file, first_box(read_boxes(file, 0, file.size_bytes()), "meta"), version_and_flags_bytes);
  Inspection found;
  found.has_associated_alpha =
      !first_box(boxes_in(file, first_box(meta, "iref"), version_and_flags_bytes), "prem")
           .type.empty();
  for (const Box& box : primary_colour_boxes(file, meta)) {
    const std::string content = box.content(file);
    if (!content.starts_with("nclx")) {
      found.make_profile = nullptr;
      break;
    }
    // libheif has already undone the matrix and the range that follow these two numbers.
    found.make_profile = std::bind_front(
        profile_for_codes, ColourCodes{static_cast<int>(unpack(part_of(content, 4, 2))),
                                       static_cast<int>(unpack(part_of(content, 6, 2)))});
  }
  return found;
}

}  // namespace millrace::formats::vips
