#pragma once

#include <bit>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "storage/file.hpp"

// The reader and the writer of image file directories (IFDs), the tables of tags that TIFF,
// BigTIFF, EXIF and GeoJP2 are made of.
namespace millrace::formats {

/// The values of one tag, held in memory.
struct Field {
  std::uint16_t type = 0;    ///< A TIFFDataType.
  std::string bytes;         ///< The values, in the host's byte order.
  std::uint64_t offset = 0;  ///< Where the values were read from, or 0.

  static Field of_short(std::int64_t value);
  static Field of_long(std::int64_t value);
  /// The fraction that is nearest to a positive value.
  static Field of_rational(double value);

  std::size_t count() const;
  /// Returns no numbers unless the type is an unsigned integer, a rational or floating point.
  std::vector<double> numbers() const;
  /// The bytes before the first zero byte.
  std::string_view text() const;
  /// Converts the bytes from the host's byte order to `order`, or the reverse.
  std::string bytes_in(std::endian order) const;
};

using Fields = std::map<std::uint16_t, Field>;

// Each of these three returns an empty result if the tag is absent.
std::vector<double> numbers_of(const Fields& fields, std::uint16_t tag);
std::optional<double> number_of(const Fields& fields, std::uint16_t tag);
std::string_view text_of(const Fields& fields, std::uint16_t tag);

/// Where the values of one tag lie. A table of millions of strips is read in parts through this.
struct TagValues {
  std::uint64_t offset = 0;
  std::uint64_t count = 0;  ///< 0 if the tag is absent.
  int value_bytes = 1;
  std::uint16_t type = 0;
};

/// Reads a file or a block of memory that begins with a TIFF header. Copies share the file.
///
/// A strict reader throws ErrorKind::file at any damage, which suits the tags that the pixels
/// depend on. Threads can share it. A lenient reader leaves out what is damaged and records that it
/// did, which suits metadata.
class IfdReader {
 public:
  enum class Mode { strict, lenient };

  explicit IfdReader(storage::File file, Mode mode = Mode::strict);
  /// Makes a lenient reader of `bytes`, which must outlive it.
  explicit IfdReader(std::string_view bytes);
  /// A lenient reader of the same file.
  IfdReader lenient() const;

  /// A reader of memory has no file.
  const storage::File& file() const { return *file_; }
  std::uint64_t size_bytes() const { return size_bytes_; }
  std::endian order() const { return order_; }
  bool is_bigtiff() const { return offset_bytes_ == 8; }
  std::uint64_t first_offset() const { return first_offset_; }
  /// Whether a lenient reader has left anything out.
  bool met_damage() const { return met_damage_; }

  /// Reads `count` unsigned integers from index `first` on. Only a strict reader can.
  std::vector<std::uint64_t> read_integers(const TagValues& values, std::uint64_t first,
                                           std::uint64_t count) const;

 private:
  friend class Ifd;

  void read_header();
  bool check_range(std::uint64_t offset, std::uint64_t count) const;
  std::string read(std::uint64_t offset, std::uint64_t count) const;

  std::shared_ptr<const storage::File> file_;
  std::string_view memory_;
  std::uint64_t size_bytes_;
  Mode mode_;
  std::endian order_ = std::endian::big;
  std::size_t offset_bytes_ = 4;  ///< The width of an offset, and of an entry's count.
  std::uint64_t first_offset_ = 0;
  // Only a lenient reader changes these two.
  mutable std::uint64_t bytes_read_ = 0;
  mutable bool met_damage_ = false;
};

/// One directory. It reads its entries at once, and a tag's values only when they are asked for. If
/// a tag is repeated, the first entry counts.
class Ifd {
 public:
  /// `reader` must outlive this object.
  Ifd(const IfdReader& reader, std::uint64_t offset);
  /// Reads the first directory.
  explicit Ifd(const IfdReader& reader) : Ifd(reader, reader.first_offset()) {}

  const IfdReader& reader() const { return reader_; }
  const storage::File& file() const { return reader_.file(); }
  std::uint64_t offset() const { return offset_; }
  std::uint64_t size_bytes() const { return table_.size(); }
  /// The offset of the next directory in the chain, or 0. A lenient reader follows no chain.
  std::uint64_t next_offset() const;

  bool has(std::uint16_t tag) const { return !find_entry(tag).empty(); }
  /// The number of values that a tag claims, whether or not the file holds them.
  std::uint64_t count(std::uint16_t tag) const { return claimed_by(find_entry(tag)).count; }
  /// Locates a tag's values, and checks that they lie within the file.
  TagValues values(std::uint16_t tag) const { return locate(find_entry(tag)); }
  /// Checks that the file does not end before the values of its tags.
  void check_values() const;

  /// The first value of a tag, taken as an unsigned integer whatever its type.
  std::uint64_t number(std::uint16_t tag, std::uint64_t if_absent) const;
  /// Up to `most` values of a tag. Returns none unless their type is an integer.
  std::vector<std::int64_t> integers(std::uint16_t tag, std::uint64_t most) const;
  std::string text(std::uint16_t tag, std::uint64_t max_bytes = UINT64_MAX) const;

  /// Reads the `wanted` tags, or all tags if none is named.
  Fields fields(const std::vector<std::uint16_t>& wanted = {}) const;
  /// The directory that `tag` points to, if there is one.
  std::optional<Ifd> child(std::uint16_t tag) const;

 private:
  std::size_t entry_bytes() const { return 4 + 2 * reader_.offset_bytes_; }
  std::string_view entry(std::size_t index) const;
  std::uint16_t tag_of(std::string_view entry) const;
  std::string_view find_entry(std::uint16_t tag) const;
  TagValues claimed_by(std::string_view entry) const;
  TagValues locate(std::string_view entry) const;
  std::string read(const TagValues& values, std::uint64_t bytes) const;

  const IfdReader& reader_;
  std::uint64_t offset_;
  std::uint64_t table_offset_;
  std::size_t entries_ = 0;
  std::string table_;  ///< The entries, followed by the next directory's offset.
};

/// The header that a TIFF or an EXIF block begins with.
std::string tiff_header(bool is_bigtiff, std::int64_t first_offset,
                        std::endian order = std::endian::native);

/// Builds one directory and its children. The serialised length depends only on how many values
/// there are, so room can be left for a directory before its offsets are known.
class IfdWriter {
 public:
  explicit IfdWriter(bool is_bigtiff, std::endian order = std::endian::native)
      : offset_bytes_(is_bigtiff ? 8 : 4), order_(order) {}

  void set(const Fields& fields);
  void set_shorts(std::uint16_t tag, const std::vector<std::uint16_t>& values);
  void set_long(std::uint16_t tag, std::int64_t value);
  /// Stores integers that are as wide as the file's offsets.
  void set_offsets(std::uint16_t tag, std::span<const std::int64_t> values);
  void set_text(std::uint16_t tag, std::string_view text);
  /// Stores values of the TIFFDataType `type`, given in the host's byte order.
  void set_values(std::uint16_t tag, std::uint16_t type, std::span<const std::byte> values);
  /// The directory that `tag` points to, such as EXIF's. It is made on first use.
  IfdWriter& child(std::uint16_t tag);
  const Field& field(std::uint16_t tag) const { return fields_.at(tag); }

  /// Lays the directory out at `offset`, which is even, with its values and children behind it. If
  /// `pinned` is a field of this directory or of a child, its values stay at the offset that they
  /// were read from, provided that this is shortly behind the directory's entries.
  std::string serialise(std::int64_t offset, std::int64_t next_offset = 0,
                        const Field* pinned = nullptr) const;

 private:
  class Layout;

  std::size_t count_bytes() const { return offset_bytes_ == 8 ? 8 : 2; }
  std::uint64_t table_bytes() const;
  std::uint64_t write(Layout& layout, std::int64_t next_offset) const;

  std::size_t offset_bytes_;
  std::endian order_;
  Fields fields_;
  std::map<std::uint16_t, std::unique_ptr<IfdWriter>> children_;
};

}  // namespace millrace::formats
