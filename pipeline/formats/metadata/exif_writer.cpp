#include "formats/metadata/exif_writer.hpp"

#include <tiff.h>

#include "formats/metadata/bytes.hpp"

namespace millrace::formats {
namespace {

/// Lays out directories and their values one after another, but for a stretch that is taken.
class ExifLayout {
 public:
  explicit ExifLayout(std::endian order) : order_(order) {
    bytes_ = (order == std::endian::little ? "II" : "MM") + pack(TIFF_VERSION_CLASSIC, 2, order) +
             pack(header_bytes, 4, order);
  }

  /// Keeps the field's place for it, if that is near the start and after the first directory.
  void pin(const Field& field, const Fields& first) {
    constexpr std::uint64_t farthest = 16 * kib;
    if (field.offset >= header_bytes + table_bytes(first) && field.offset <= farthest) {
      pinned_ = &field;
      bytes_.resize(field.offset + field.bytes.size());
    }
  }

  std::uint64_t reserve_table(const Fields& fields) { return reserve(table_bytes(fields)); }

  void fill_table(std::uint64_t offset, const Fields& fields) {
    std::string table = pack(fields.size(), 2, order_);
    for (const auto& [tag, field] : fields) {
      std::string value = field.bytes_in(order_);
      if (value.size() > 4) {
        const std::uint64_t place = &field == pinned_ ? field.offset : reserve(value.size());
        bytes_.replace(place, value.size(), value);
        value = pack(place, 4, order_);
      }
      value.resize(4);
      table += pack(tag, 2, order_) + pack(field.type, 2, order_) + pack(field.count(), 4, order_) +
               value;
    }
    bytes_.replace(offset, table.size(), table);
  }

  /// Adds `child`, if `parent` has the tag for it.
  void add_child(Fields& parent, std::uint16_t tag, const Fields& child) {
    if (parent.contains(tag)) {
      const std::uint64_t offset = reserve_table(child);
      fill_table(offset, child);
      parent[tag] = Field::of_long(static_cast<std::int64_t>(offset));
    }
  }

  const std::string& bytes() const { return bytes_; }

 private:
  static constexpr std::uint64_t header_bytes = 8;

  /// Its count, its entries and a link to no further directory.
  static std::uint64_t table_bytes(const Fields& fields) { return 2 + 12 * fields.size() + 4; }

  std::uint64_t reserve(std::uint64_t count) {
    if (pinned_ != nullptr && next_ + count > pinned_->offset) {
      next_ = bytes_.size();
    }
    const std::uint64_t offset = next_ + next_ % 2;
    next_ = offset + count + count % 2;
    bytes_.resize(std::max<std::uint64_t>(bytes_.size(), next_));
    return offset;
  }

  std::endian order_;
  std::string bytes_;
  std::uint64_t next_ = header_bytes;
  const Field* pinned_ = nullptr;
};

}  // namespace

std::string serialise_exif(Exif exif) {
  const auto link = [](Fields& parent, std::uint16_t tag, const Fields& child) {
    if (!child.empty()) {
      parent[tag] = Field::of_long(0);
    }
  };
  link(exif.photo, TIFFTAG_INTEROPERABILITYIFD, exif.interoperability);
  link(exif.image, TIFFTAG_EXIFIFD, exif.photo);
  link(exif.image, TIFFTAG_GPSIFD, exif.gps);

  ExifLayout layout(exif.order);
  if (exif.photo.contains(EXIFTAG_MAKERNOTE)) {
    layout.pin(exif.photo.at(EXIFTAG_MAKERNOTE), exif.image);
  }
  const std::uint64_t first = layout.reserve_table(exif.image);
  layout.add_child(exif.photo, TIFFTAG_INTEROPERABILITYIFD, exif.interoperability);
  layout.add_child(exif.image, TIFFTAG_EXIFIFD, exif.photo);
  layout.add_child(exif.image, TIFFTAG_GPSIFD, exif.gps);
  layout.fill_table(first, exif.image);
  return layout.bytes();
}

}  // namespace millrace::formats
