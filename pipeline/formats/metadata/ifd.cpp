#include "formats/metadata/ifd.hpp"

#include <tiffio.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "core/units.hpp"
#include "formats/metadata/bytes.hpp"

namespace millrace::formats {
namespace {

/// The width of one value, or 0 if the type is unknown.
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

std::string pack_checked(std::uint64_t value, std::size_t count, std::endian order) {
  ensure(count == 8 || value >> (8 * count) == 0, "a value fits its TIFF field");
  return pack(value, count, order);
}

}  // namespace

Field Field::of_short(std::int64_t value) {
  return {TIFF_SHORT, pack(value, 2, std::endian::native)};
}

Field Field::of_long(std::int64_t value) {
  return {TIFF_LONG, pack_checked(value, 4, std::endian::native)};
}

Field Field::of_rational(double value) {
  // This is the last convergent of the value's continued fraction whose terms fit 31 bits, since
  // some readers take them to be signed.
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
  const std::size_t width = value_bytes(type);
  for (std::size_t at = 0; at < bytes.size(); at += width) {
    const std::optional<double> value = number_in(type, part_of(bytes, at, width));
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
  const std::size_t width = is_fraction ? 4 : value_bytes(type);
  if (order != std::endian::native) {
    for (std::size_t at = 0; at < ordered.size(); at += width) {
      std::ranges::reverse(std::span(ordered).subspan(at, width));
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

IfdReader::IfdReader(storage::File file, Mode mode)
    : file_(std::make_shared<const storage::File>(std::move(file))),
      size_bytes_(file_->size_bytes()),
      mode_(mode) {
  read_header();
}

IfdReader::IfdReader(std::string_view bytes)
    : memory_(bytes), size_bytes_(bytes.size()), mode_(Mode::lenient) {
  read_header();
}

IfdReader IfdReader::lenient() const {
  IfdReader copy = *this;
  copy.mode_ = Mode::lenient;
  return copy;
}

void IfdReader::read_header() {
  const std::string start = read(0, 8);
  order_ = start.starts_with("II") ? std::endian::little : std::endian::big;
  const std::uint64_t version = unpack(part_of(start, 2, 2), order_);
  if (version == TIFF_VERSION_BIG) {
    offset_bytes_ = 8;
    first_offset_ = unpack(read(8, 8), order_);
  } else if (version == TIFF_VERSION_CLASSIC) {
    first_offset_ = unpack(part_of(start, 4), order_);
  }
  if (first_offset_ == 0 && mode_ == Mode::strict) {
    file_->fail("the TIFF has no directory; it is damaged or cut off");
  }
}

/// Whether the range lies within the file. A strict reader throws rather than return false.
bool IfdReader::check_range(std::uint64_t offset, std::uint64_t count) const {
  if (offset <= size_bytes_ && count <= size_bytes_ - offset) {
    return true;
  }
  if (mode_ == Mode::strict) {
    file_->fail_cut_off(std::max({offset, count, offset + count}));
  }
  met_damage_ = true;
  return false;
}

/// Returns all `count` bytes, or none.
std::string IfdReader::read(std::uint64_t offset, std::uint64_t count) const {
  if (!check_range(offset, count)) {
    return {};
  }
  if (mode_ == Mode::lenient) {
    // The values of tags may overlap, so a small file could ask for any amount of memory.
    if (bytes_read_ + count > std::min<std::uint64_t>(2 * size_bytes_ + mib, 256 * mib)) {
      met_damage_ = true;
      return {};
    }
    bytes_read_ += count;
  }
  if (!file_) {
    return std::string(memory_.substr(offset, count));
  }
  std::string bytes(count, '\0');
  file_->read(static_cast<std::int64_t>(offset), std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

std::vector<std::uint64_t> IfdReader::read_integers(const TagValues& values, std::uint64_t first,
                                                    std::uint64_t count) const {
  const std::string bytes =
      read(values.offset + first * values.value_bytes, count * values.value_bytes);
  ByteReader stored(bytes, order_);
  std::vector<std::uint64_t> numbers(count);
  std::ranges::generate(numbers, [&] { return stored.number<std::uint64_t>(values.value_bytes); });
  return numbers;
}

Ifd::Ifd(const IfdReader& reader, std::uint64_t offset)
    : reader_(reader), offset_(offset), table_offset_(offset + (reader.is_bigtiff() ? 8 : 2)) {
  const std::uint64_t count = unpack(reader.read(offset, table_offset_ - offset), reader.order_);
  const bool is_strict = reader.mode_ == IfdReader::Mode::strict;
  // libtiff has the same limit.
  if (is_strict && (count == 0 || count > 4096)) {
    file().fail("the TIFF header is damaged: a directory claims {} tags", count);
  }
  constexpr std::uint64_t header_bytes = 8;
  if (!is_strict && (offset < header_bytes || count > UINT16_MAX)) {
    reader.met_damage_ = true;
    return;
  }
  // Some writers end the file without the last directory's link, which would be 0.
  const std::uint64_t bytes = count * entry_bytes();
  const bool reads_link = is_strict && table_offset_ + bytes != reader.size_bytes_;
  table_ = reader.read(table_offset_, bytes + (reads_link ? reader.offset_bytes_ : 0));
  entries_ = table_.empty() ? 0 : count;
}

std::uint64_t Ifd::next_offset() const {
  return unpack(part_of(table_, entries_ * entry_bytes()), reader_.order_);
}

std::string_view Ifd::entry(std::size_t index) const {
  return part_of(table_, index * entry_bytes(), entry_bytes());
}

std::uint16_t Ifd::tag_of(std::string_view entry) const {
  return ByteReader(entry, reader_.order_).number<std::uint16_t>(2);
}

std::string_view Ifd::find_entry(std::uint16_t tag) const {
  for (std::size_t index = 0; index < entries_; ++index) {
    if (tag_of(entry(index)) == tag) {
      return entry(index);
    }
  }
  return {};
}

/// Decodes an entry without checking it. An entry is a tag, a type, a count, and then either the
/// values or, if they do not fit, their offset.
TagValues Ifd::claimed_by(std::string_view entry) const {
  ByteReader stored(part_of(entry, 2), reader_.order_);
  const auto type = stored.number<std::uint16_t>(2);
  const auto count = stored.number<std::uint64_t>(reader_.offset_bytes_);
  const std::size_t width = value_bytes(type);
  if (width == 0) {
    return {};
  }
  const bool is_inline = count <= reader_.offset_bytes_ / width;
  return {is_inline ? table_offset_ + (stored.rest().data() - table_.data())
                    : stored.number<std::uint64_t>(reader_.offset_bytes_),
          count, static_cast<int>(width), type};
}

TagValues Ifd::locate(std::string_view entry) const {
  const TagValues found = claimed_by(entry);
  // The count is checked alone first, so that the product cannot overflow.
  const bool is_within = reader_.check_range(0, found.count) &&
                         reader_.check_range(found.offset, found.count * found.value_bytes);
  return is_within ? found : TagValues{};
}

void Ifd::check_values() const {
  for (std::size_t index = 0; index < entries_; ++index) {
    const TagValues found = claimed_by(entry(index));
    // Two kinds of claim may be damage to the one tag, and no sign that the file was cut off: over
    // 2 GiB, and several numbers in a baseline tag. Those that the pixels need are checked when
    // read.
    const bool is_baseline_list =
        tag_of(entry(index)) < TIFFTAG_COLORMAP && found.type != TIFF_ASCII && found.count > 1;
    if (!is_baseline_list && std::cmp_less_equal(found.count, INT32_MAX / found.value_bytes)) {
      reader_.check_range(found.offset, found.count * found.value_bytes);
    }
  }
}

/// Reads the first `bytes` of the values. Values within their entry need no further read.
std::string Ifd::read(const TagValues& values, std::uint64_t bytes) const {
  const std::string_view held = part_of(table_, values.offset - table_offset_, bytes);
  return held.size() == bytes ? std::string(held) : reader_.read(values.offset, bytes);
}

std::uint64_t Ifd::number(std::uint16_t tag, std::uint64_t if_absent) const {
  const TagValues found = values(tag);
  return found.count == 0 ? if_absent : unpack(read(found, found.value_bytes), reader_.order_);
}

std::vector<std::int64_t> Ifd::integers(std::uint16_t tag, std::uint64_t most) const {
  const TagValues found = values(tag);
  const auto is_one_of = [&](std::initializer_list<int> types) {
    return std::ranges::count(types, found.type) > 0;
  };
  const bool is_signed = is_one_of({TIFF_SBYTE, TIFF_SSHORT, TIFF_SLONG, TIFF_SLONG8});
  if (!is_signed && !is_one_of({TIFF_BYTE, TIFF_SHORT, TIFF_LONG, TIFF_LONG8})) {
    return {};
  }
  const std::string bytes = read(found, std::min(found.count, most) * found.value_bytes);
  const int spare_bits = is_signed ? 64 - 8 * found.value_bytes : 0;
  std::vector<std::int64_t> numbers;
  for (ByteReader stored(bytes, reader_.order_); !stored.rest().empty();) {
    numbers.push_back(stored.number(found.value_bytes) << spare_bits >> spare_bits);
  }
  return numbers;
}

std::string Ifd::text(std::uint16_t tag, std::uint64_t max_bytes) const {
  const TagValues found = values(tag);
  const std::string letters = read(found, std::min(found.count, max_bytes));
  return letters.substr(0, letters.find('\0'));
}

Fields Ifd::fields(const std::vector<std::uint16_t>& wanted) const {
  Fields all;
  for (std::size_t index = 0; index < entries_; ++index) {
    const std::uint16_t tag = tag_of(entry(index));
    if (!wanted.empty() && std::ranges::count(wanted, tag) == 0) {
      continue;
    }
    const TagValues found = locate(entry(index));
    const std::uint64_t bytes = found.count * found.value_bytes;
    const bool is_inline = bytes <= reader_.offset_bytes_;
    Field field{found.type, is_inline ? read(found, bytes) : reader_.read(found.offset, bytes),
                is_inline ? 0 : found.offset};
    if (!field.bytes.empty()) {
      field.bytes = field.bytes_in(reader_.order_);
      all.try_emplace(tag, std::move(field));
    }
  }
  return all;
}

std::optional<Ifd> Ifd::child(std::uint16_t tag) const {
  const std::uint64_t offset = number(tag, 0);
  return offset == 0 ? std::nullopt : std::optional(Ifd(reader_, offset));
}

std::string tiff_header(bool is_bigtiff, std::int64_t first_offset, std::endian order) {
  const std::string mark = order == std::endian::little ? "II" : "MM";
  return is_bigtiff
             ? mark + pack(TIFF_VERSION_BIG, 2, order) + pack(8, 2, order) + pack(0, 2) +
                   pack(first_offset, 8, order)
             : mark + pack(TIFF_VERSION_CLASSIC, 2, order) + pack_checked(first_offset, 4, order);
}

/// Hands out room at even offsets, one piece after another, but passes over the pinned field's.
class IfdWriter::Layout {
 public:
  Layout(std::uint64_t start, const Field* pinned) : start_(start), next_(start), pinned_(pinned) {
    if (pinned != nullptr) {
      bytes_.resize(pinned->offset + pinned->bytes.size() - start);
    }
  }

  std::uint64_t reserve(std::uint64_t count) {
    if (pinned_ != nullptr && next_ + count > pinned_->offset) {
      next_ = start_ + bytes_.size();
    }
    const std::uint64_t offset = next_ + next_ % 2;
    next_ = offset + count + count % 2;
    bytes_.resize(std::max<std::uint64_t>(bytes_.size(), next_ - start_));
    return offset;
  }

  std::uint64_t place_of(const Field& field) {
    return &field == pinned_ ? field.offset : reserve(field.bytes.size());
  }
  void fill(std::uint64_t offset, std::string_view bytes) {
    bytes_.replace(offset - start_, bytes.size(), bytes);
  }
  std::string finish() && { return std::move(bytes_); }

 private:
  std::uint64_t start_;
  std::uint64_t next_;
  const Field* pinned_;
  std::string bytes_;
};

void IfdWriter::set(const Fields& fields) {
  for (const auto& [tag, field] : fields) {
    fields_[tag] = field;
  }
}

void IfdWriter::set_shorts(std::uint16_t tag, const std::vector<std::uint16_t>& values) {
  set_values(tag, TIFF_SHORT, std::as_bytes(std::span(values)));
}

void IfdWriter::set_long(std::uint16_t tag, std::int64_t value) {
  fields_[tag] = Field::of_long(value);
}

void IfdWriter::set_offsets(std::uint16_t tag, std::span<const std::int64_t> values) {
  Field& field =
      fields_[tag] = {static_cast<std::uint16_t>(offset_bytes_ == 8 ? TIFF_LONG8 : TIFF_LONG)};
  for (const std::int64_t value : values) {
    field.bytes += pack_checked(value, offset_bytes_, std::endian::native);
  }
}

void IfdWriter::set_text(std::uint16_t tag, std::string_view text) {
  fields_[tag] = {TIFF_ASCII, std::string(text) + '\0'};
}

void IfdWriter::set_values(std::uint16_t tag, std::uint16_t type,
                           std::span<const std::byte> values) {
  fields_[tag] = {type, {reinterpret_cast<const char*>(values.data()), values.size()}};
}

IfdWriter& IfdWriter::child(std::uint16_t tag) {
  if (!children_.contains(tag)) {
    fields_[tag] = offset_bytes_ == 8 ? Field{TIFF_IFD8, pack(0, 8)} : Field::of_long(0);
    children_[tag] = std::make_unique<IfdWriter>(offset_bytes_ == 8, order_);
  }
  return *children_[tag];
}

std::string IfdWriter::serialise(std::int64_t offset, std::int64_t next_offset,
                                 const Field* pinned) const {
  constexpr std::uint64_t farthest_pin = 16 * kib;
  const bool can_pin = pinned != nullptr && pinned->offset >= offset + table_bytes() &&
                       pinned->offset <= farthest_pin;
  Layout layout(offset, can_pin ? pinned : nullptr);
  write(layout, next_offset);
  return std::move(layout).finish();
}

/// The count of entries, the entries, and the link to the next directory.
std::uint64_t IfdWriter::table_bytes() const {
  return count_bytes() + fields_.size() * (4 + 2 * offset_bytes_) + offset_bytes_;
}

/// Adds the directory, its values and its children to `layout`, and returns the directory's offset.
std::uint64_t IfdWriter::write(Layout& layout, std::int64_t next_offset) const {
  const auto as_offset = [&](std::uint64_t value) {
    return pack_checked(value, offset_bytes_, order_);
  };
  const std::uint64_t offset = layout.reserve(table_bytes());
  std::string table = pack_checked(fields_.size(), count_bytes(), order_);
  for (const auto& [tag, field] : fields_) {
    std::string value = field.bytes_in(order_);
    if (children_.contains(tag)) {
      value = as_offset(children_.at(tag)->write(layout, 0));
    } else if (value.size() > offset_bytes_) {
      const std::uint64_t place = layout.place_of(field);
      layout.fill(place, value);
      value = as_offset(place);
    }
    value.resize(offset_bytes_);
    table += pack(tag, 2, order_) + pack(field.type, 2, order_) + as_offset(field.count()) + value;
  }
  layout.fill(offset, table + as_offset(next_offset));
  return offset;
}

}  // namespace millrace::formats
