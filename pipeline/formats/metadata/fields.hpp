#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/units.hpp"
#include "storage/file.hpp"

// The tags of TIFF directories, kept as they are stored. EXIF and GeoJP2 are made of them too.
namespace millrace::formats {

struct Field {
  std::uint16_t type = 0;    ///< A TIFFDataType.
  std::string bytes;         ///< In the host's order.
  std::uint64_t offset = 0;  ///< Where the bytes were read from.

  static Field of_short(std::int64_t value);
  static Field of_long(std::int64_t value);
  /// The nearest fraction to a positive value.
  static Field of_rational(double value);

  std::size_t count() const;
  /// Empty unless the type is an unsigned integer, a rational or floating point.
  std::vector<double> numbers() const;
  /// Up to the first zero byte.
  std::string_view text() const;
  /// Between the host's byte order and `order`, either way.
  std::string bytes_in(std::endian order) const;
};

using Fields = std::map<std::uint16_t, Field>;

/// These give nothing for a tag that is absent.
std::vector<double> numbers_of(const Fields& fields, std::uint16_t tag);
std::optional<double> number_of(const Fields& fields, std::uint16_t tag);
std::string_view text_of(const Fields& fields, std::uint16_t tag);

/// Reads directories, and leaves out whatever is damaged.
class FieldReader {
 public:
  /// Values may overlap, so the size of a file is no limit on what it can ask for.
  static constexpr std::uint64_t most_bytes = 256 * mib;

  /// Either begins with a TIFF header, and must outlive the reader.
  explicit FieldReader(const storage::File& file);
  explicit FieldReader(std::string_view bytes);

  std::endian order() const { return order_; }
  std::uint64_t first_offset() const { return first_offset_; }

  /// The `wanted` tags of the directory at `offset`, or all of them. Of a repeated tag, the first.
  Fields read(std::uint64_t offset, std::span<const std::uint16_t> wanted = {});
  /// The directory that `tag` of `parent` points to, if there is one.
  Fields read_child(const Fields& parent, std::uint16_t tag);
  /// Whether anything has been left out.
  bool met_damage() const { return met_damage_; }

 private:
  using Peek = std::function<std::string(std::uint64_t offset, std::uint64_t count)>;

  FieldReader(Peek peek, std::uint64_t size_bytes);
  std::optional<std::string> fetch(std::uint64_t offset, std::uint64_t count);
  std::optional<Field> read_field(std::string_view entry);

  Peek peek_;
  std::uint64_t size_bytes_;
  std::uint64_t allowance_bytes_;
  std::endian order_ = std::endian::big;
  std::size_t offset_bytes_ = 4;
  std::uint64_t first_offset_ = 0;
  bool met_damage_ = false;
};

}  // namespace millrace::formats
