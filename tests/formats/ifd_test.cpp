#include "formats/metadata/ifd.hpp"

#include "formats/metadata/exif.hpp"
#include "tiff_input.hpp"

namespace millrace::test {
namespace {

using formats::Field;
using formats::Fields;
using formats::Ifd;
using formats::IfdReader;
using formats::IfdWriter;

Field shorts(const std::vector<std::uint16_t>& values) {
  return {TIFF_SHORT, {reinterpret_cast<const char*>(values.data()), 2 * values.size()}};
}

/// Writes files whose tags libtiff would not write.
struct ForgedTags : TiffInput {
  /// Writes an 8-bit image of 2 x 2 pixels in one strip, with `changes` to its tags.
  void write(int bands, const Fields& changes) const {
    constexpr std::int64_t directory_offset = 64;
    IfdWriter directory(false);
    directory.set_long(TIFFTAG_IMAGEWIDTH, 2);
    directory.set_long(TIFFTAG_IMAGELENGTH, 2);
    directory.set_long(TIFFTAG_SAMPLESPERPIXEL, bands);
    directory.set_long(TIFFTAG_BITSPERSAMPLE, 8);
    directory.set_long(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    directory.set_long(TIFFTAG_STRIPOFFSETS, 8);
    directory.set(changes);
    std::string bytes = formats::tiff_header(false, directory_offset);
    bytes.resize(directory_offset);
    set_contents(path, bytes + directory.serialise(directory_offset));
  }

  ImageInfo info_with(int bands, const Fields& changes) {
    write(bands, changes);
    return open()->header().info;
  }
};

}  // namespace

TEST_CASE("a directory is read back as it was written, in either byte order and width") {
  const bool is_bigtiff = GENERATE(false, true);
  const std::endian order = GENERATE(std::endian::little, std::endian::big);
  IfdWriter writer(is_bigtiff, order);
  writer.set_shorts(TIFFTAG_BITSPERSAMPLE, {1, 2, 3, 4, 5});
  writer.set_long(TIFFTAG_IMAGEWIDTH, 70'000);
  writer.set({{TIFFTAG_XRESOLUTION, Field::of_rational(72.5)}});
  writer.child(TIFFTAG_GPSIFD).set_text(1, "odd length");
  const std::string bytes =
      formats::tiff_header(is_bigtiff, 16, order).append(is_bigtiff ? 0 : 8, '\0') +
      writer.serialise(16);

  const IfdReader reader(bytes);
  const Ifd first(reader);
  CHECK(first.integers(TIFFTAG_BITSPERSAMPLE, 9) == std::vector<std::int64_t>{1, 2, 3, 4, 5});
  CHECK(first.number(TIFFTAG_IMAGEWIDTH, 0) == 70'000);
  CHECK(formats::number_of(first.fields(), TIFFTAG_XRESOLUTION) == 72.5);
  CHECK(first.child(TIFFTAG_GPSIFD).value().text(1) == "odd length");
  CHECK_FALSE(first.child(TIFFTAG_EXIFIFD));
  CHECK_FALSE(reader.met_damage());
}

TEST_CASE_METHOD(TiffInput, "a strict reader refuses what a lenient reader leaves out") {
  IfdWriter writer(false);
  writer.set_long(TIFFTAG_IMAGEWIDTH, 7);
  writer.set_text(TIFFTAG_ARTIST, "is cut off");
  const std::string bytes = formats::tiff_header(false, 8) + writer.serialise(8);
  set_contents(path, bytes.substr(0, bytes.size() - 4));

  const IfdReader strict(storage::File::open_for_reading(path));
  CHECK_THAT(error_from(ErrorKind::file, [&] { Ifd(strict).check_values(); }),
             ContainsSubstring("cut off"));
  const IfdReader lenient = strict.lenient();
  const Fields fields = Ifd(lenient).fields();
  CHECK(fields.size() == 1);
  CHECK(formats::number_of(fields, TIFFTAG_IMAGEWIDTH) == 7);
  CHECK(lenient.met_damage());
}

TEST_CASE("a maker note keeps its offset, however much comes before it") {
  const std::string artist(GENERATE(10, 150, 1000), 'a');
  const Field note{TIFF_UNDEFINED, "a maker note", 201};
  const formats::Exif read = formats::parse_exif(Blob(formats::serialise_exif(
      {.image = {{TIFFTAG_ARTIST, {TIFF_ASCII, artist}}}, .photo = {{EXIFTAG_MAKERNOTE, note}}})));
  CHECK(read.photo.at(EXIFTAG_MAKERNOTE).offset == note.offset);
  CHECK(read.photo.at(EXIFTAG_MAKERNOTE).bytes == note.bytes);
  CHECK(formats::text_of(read.image, TIFFTAG_ARTIST) == artist);
}

TEST_CASE_METHOD(ForgedTags, "an invalid tag that the pixels depend on is refused") {
  const auto [tag, field] = GENERATE(table<std::uint16_t, Field>({
      {TIFFTAG_BITSPERSAMPLE, shorts({5, 6, 5})},
      {TIFFTAG_BITSPERSAMPLE, shorts({8, 8})},
      {TIFFTAG_SAMPLEFORMAT, shorts({1, 1, 2})},
      {TIFFTAG_SAMPLEFORMAT, shorts({7})},
      {TIFFTAG_PLANARCONFIG, shorts({3})},
      {TIFFTAG_ROWSPERSTRIP, shorts({0})},
      {TIFFTAG_EXTRASAMPLES, shorts({3})},
      {TIFFTAG_EXTRASAMPLES, shorts({0, 0, 0, 0})},
      {TIFFTAG_IMAGEWIDTH, shorts({2, 2})},
      {TIFFTAG_IMAGEWIDTH, Field{TIFF_SSHORT, "\xFF\xFF"}},
      {TIFFTAG_COMPRESSION, Field{TIFF_ASCII, "\x01"}},
  }));
  write(3, {{tag, field}});
  CHECK_THAT(open_error(path), ContainsSubstring(fmt::format("(tag {}) is invalid", tag)));
}

TEST_CASE_METHOD(ForgedTags, "several strips without lengths are refused") {
  write(1, {{TIFFTAG_ROWSPERSTRIP, shorts({1})}, {TIFFTAG_STRIPOFFSETS, shorts({8, 10})}});
  CHECK_THAT(open_error(path), ContainsSubstring("no lengths of its strips"));
}

TEST_CASE_METHOD(ForgedTags, "old and sloppy tags are read as libtiff reads them") {
  CHECK(info_with(1, {{TIFFTAG_DATATYPE, shorts({1})}}).type == SampleType::int8);
  CHECK(info_with(2, {{TIFFTAG_MATTEING, shorts({1})}}).alpha == Alpha{1, true});
  CHECK(info_with(2, {{TIFFTAG_EXTRASAMPLES, shorts({999})}}).alpha == Alpha{1, false});
  CHECK(info_with(4, {{TIFFTAG_EXTRASAMPLES, shorts({2})}}).alpha == Alpha{1, false});
  const Fields no_palette{{TIFFTAG_PHOTOMETRIC, shorts({PHOTOMETRIC_PALETTE})}};
  CHECK(info_with(1, no_palette).colour == Colour::grey);
  CHECK(info_with(3, no_palette).colour == Colour::rgb);
}

}  // namespace millrace::test
