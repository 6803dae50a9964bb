#include "formats/metadata/fields.hpp"

#include <tiffio.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "formats/metadata/bytes.hpp"

namespace millrace::formats {
namespace {

/// 0 for a type that is unknown.
std::size_t value_bytes(std::uint16_t type) {
  const bool is_known = type >= TIFF_BYTE && type <= TIFF_IFD8;
  return is_known ? TIFFDataWidth(static_cast<TIFFDataType>(type)) : 0;
}

std::optional<double> number_in(std::uint16_t type, std::string_view value) {
  const auto whole = [](std::string_view bytes) { return unpack(bytes, std::endian::native); };
  switch (type) {
    case TIFF_BYTE:
    case TIFF_SHORT:
    case TIFF_LONG:
    case TIFF_LONG8:
      return static_cast<double>(whole(value));
    case TIFF_RATIONAL:
      return static_cast<double>(whole(value.substr(0, 4))) /
             static_cast<double>(whole(value.substr(4)));
    case TIFF_FLOAT:
      return std::bit_cast<float>(static_cast<std::uint32_t>(whole(value)));
    case TIFF_DOUBLE:
      return std::bit_cast<double>(whole(value));
    default:
      return std::nullopt;
  }
}

}  // namespace

Field Field::of_short(std::int64_t value) {
  return {TIFF_SHORT, pack(value, 2, std::endian::native)};
}

Field Field::of_long(std::int64_t value) {
  return {TIFF_LONG, pack(value, 4, std::endian::native)};
}

Field Field::of_rational(double value) {
  // The last convergent of its continued fraction that fits, even for a reader that takes the
  // parts to be signed.
  constexpr double largest = std::numeric_limits<std::int32_t>::max();
  value = std::clamp(value, 2 / largest, largest);
  std::pair<double, double> before{0, 1};
  std::pair<double, double> best{1, 0};
  for (double rest = value; std::abs(best.first / best.second - value) > 1e-14 * value;) {
    const double term = std::floor(rest);
    const std::pair next{term * best.first + before.first, term * best.second + before.second};
    if (const bool fits = next.first <= largest && next.second <= largest; !fits) {
      break;
    }
    before = std::exchange(best, next);
    rest = 1 / (rest - term);
  }
  return {TIFF_RATIONAL,
          of_long(std::llround(best.first)).bytes + of_long(std::llround(best.second)).bytes};
}

std::size_t Field::count() const {
  return bytes.size() / value_bytes(type);
}

std::vector<double> Field::numbers() const {
  std::vector<double> values;
  const std::size_t step = value_bytes(type);
  for (std::size_t at = 0; at < bytes.size(); at += step) {
    const std::optional<double> value = number_in(type, part_of(bytes, at, step));
    if (!value) {
      break;
    }
    values.push_back(*value);
  }
  return values;
}

std::string_view Field::text() const {
  return part_of(bytes, 0, bytes.find('\0'));
}

std::string Field::bytes_in(std::endian order) const {
  std::string ordered = bytes;
  const bool is_fraction = type == TIFF_RATIONAL || type == TIFF_SRATIONAL;
  const std::size_t step = is_fraction ? 4 : value_bytes(type);
  if (order != std::endian::native) {
    for (std::size_t at = 0; at < ordered.size(); at += step) {
      std::ranges::reverse(std::span(ordered).subspan(at, step));
    }
  }
  return ordered;
}

std::vector<double> numbers_of(const Fields& fields, std::uint16_t tag) {
  return fields.contains(tag) ? fields.at(tag).numbers() : std::vector<double>();
}

std::optional<double> number_of(const Fields& fields, std::uint16_t tag) {
  const std::vector<double> numbers = numbers_of(fields, tag);
  return numbers.empty() ? std::nullopt : std::optional(numbers.front());
}

std::string_view text_of(const Fields& fields, std::uint16_t tag) {
  return fields.contains(tag) ? fields.at(tag).text() : std::string_view();
}

FieldReader::FieldReader(const storage::File& file)
    : FieldReader(
          [&file](std::uint64_t offset, std::uint64_t count) {
            return file.peek(static_cast<std::int64_t>(offset), static_cast<std::int64_t>(count));
          },
          file.size_bytes()) {}

FieldReader::FieldReader(std::string_view bytes)
    : FieldReader([bytes](std::uint64_t offset,
                          std::uint64_t count) { return std::string(bytes.substr(offset, count)); },
                  bytes.size()) {}

FieldReader::FieldReader(Peek peek, std::uint64_t size_bytes)
    : peek_(std::move(peek)),
      size_bytes_(size_bytes),
      allowance_bytes_(std::min<std::uint64_t>(2 * size_bytes + mib, most_bytes)) {
  const std::string header = peek_(0, 16);
  order_ = header.starts_with("II") ? std::endian::little : std::endian::big;
  const std::uint64_t version = unpack(part_of(header, 2, 2), order_);
  offset_bytes_ = version == TIFF_VERSION_BIG ? 8 : 4;
  if (version == TIFF_VERSION_BIG || version == TIFF_VERSION_CLASSIC) {
    first_offset_ = unpack(part_of(header, offset_bytes_, offset_bytes_), order_);
  }
}

Fields FieldReader::read(std::uint64_t offset, std::span<const std::uint16_t> wanted) {
  constexpr std::uint64_t header_bytes = 8;
  constexpr std::uint64_t most_entries = 65'535;
  const std::size_t count_bytes = offset_bytes_ == 8 ? 8 : 2;
  const std::size_t entry_bytes = 4 + 2 * offset_bytes_;
  const std::uint64_t count = unpack(fetch(offset, count_bytes).value_or(""), order_);
  if (offset < header_bytes || count > most_entries) {
    met_damage_ = true;
    return {};
  }
  Fields fields;
  const std::string entries = fetch(offset + count_bytes, count * entry_bytes).value_or("");
  for (std::size_t at = 0; at < entries.size(); at += entry_bytes) {
    const auto tag = static_cast<std::uint16_t>(unpack(part_of(entries, at, 2), order_));
    if (wanted.empty() || std::ranges::count(wanted, tag) > 0) {
      if (std::optional<Field> field = read_field(part_of(entries, at, entry_bytes))) {
        fields.try_emplace(tag, std::move(*field));
      }
    }
  }
  return fields;
}

Fields FieldReader::read_child(const Fields& parent, std::uint16_t tag) {
  const std::uint64_t offset =
      parent.contains(tag) ? unpack(part_of(parent.at(tag).bytes, 0, 8), std::endian::native) : 0;
  return offset == 0 ? Fields() : read(offset);
}

std::optional<std::string> FieldReader::fetch(std::uint64_t offset, std::uint64_t count) {
  if (offset <= size_bytes_ && count <= std::min(size_bytes_ - offset, allowance_bytes_)) {
    allowance_bytes_ -= count;
    if (std::string bytes = peek_(offset, count); bytes.size() == count) {
      return bytes;
    }
  }
  met_damage_ = true;
  return std::nullopt;
}

std::optional<Field> FieldReader::read_field(std::string_view entry) {
  Field field{.type = static_cast<std::uint16_t>(unpack(entry.substr(2, 2), order_))};
  const std::uint64_t count = std::min(unpack(entry.substr(4, offset_bytes_), order_), most_bytes);
  const std::uint64_t bytes = count * value_bytes(field.type);
  const std::string_view value = entry.substr(4 + offset_bytes_);
  if (bytes > offset_bytes_) {
    field.offset = unpack(value, order_);
    field.bytes = fetch(field.offset, bytes).value_or("");
  } else {
    field.bytes = value.substr(0, bytes);
  }
  if (field.bytes.empty()) {
    return std::nullopt;
  }
  field.bytes = field.bytes_in(order_);
  return field;
}

}  // namespace millrace::formats
