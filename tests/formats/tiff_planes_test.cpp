// Tests of which pages are planes, channels, levels and masks.

#include <fmt/format.h>

#include "tiff_input.hpp"

namespace millrace::test {
namespace {

using Marks = std::vector<std::vector<int>>;

/// Every sample of a page is its mark: its place among the pages that were written, from 0.
struct PagedTiff : TiffInput {
  int written = 0;

  void add_page(Size size, int kind = 0, const std::string& description = "", Size tile = {}) {
    Picture picture = Picture::blank(image_of(size));
    std::ranges::fill(picture.bytes, static_cast<std::byte>(written));
    const auto set_tags = [&](TIFF* tiff) {
      TIFFSetField(tiff, TIFFTAG_SUBFILETYPE, kind);
      if (!description.empty()) {
        TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION, description.c_str());
        TIFFSetField(tiff, TIFFTAG_XRESOLUTION, 4.0);
        TIFFSetField(tiff, TIFFTAG_YRESOLUTION, 2.0);
      }
    };
    write_with_libtiff(
        path, picture,
        {.mode = written++ == 0 ? "w" : "a", .tile = tile, .set_more_tags = set_tags});
  }

  void write_stack(int pages, const std::string& description) {
    written = 0;
    for (int page = 0; page < pages; ++page) {
      add_page({4, 3}, 0, page == 0 ? description : "");
    }
  }

  /// The bands of the first pixel of each plane.
  Marks marks(int level = 0) const {
    const auto file = formats::open_image(path, {.level = level});
    Marks found;
    for (std::int64_t page = 0; page < file->planes().count; ++page) {
      const Picture picture = read_picture(*file->open_plane(page));
      const auto samples = samples_of<std::uint8_t>(picture);
      found.emplace_back(samples.begin(), samples.begin() + picture.info.bands);
    }
    return found;
  }

  std::vector<Axis> axes() const { return formats::open_image(path)->planes().axes(); }

  /// The offset of the first page's link to the next, in a little-endian file.
  std::size_t link_place() const {
    const std::uint64_t offset = TIFFCurrentDirOffset(open_with_libtiff(path).get());
    return offset + 2 + 12 * static_cast<std::size_t>(contents_of(path).at(offset));
  }
};

std::string ome_image(const std::string& attributes, const std::string& inside = "<TiffData/>",
                      const std::string& name = "") {
  return fmt::format(R"(<Image Name="{}"><Pixels SizeX="4" SizeY="3" {}>{}</Pixels></Image>)", name,
                     attributes, inside);
}

std::string ome_xml(const std::string& images) {
  return R"(<?xml version="1.0"?><OME UUID="urn:uuid:1">)" + images + "</OME>";
}

std::string in_file(const std::string& attributes, int file) {
  return fmt::format(R"(<TiffData {0}><UUID FileName="{1}.tif">urn:uuid:{1}</UUID></TiffData>)",
                     attributes, file);
}

}  // namespace

TEST_CASE_METHOD(PagedTiff, "levels and masks belong to the plane before them") {
  add_page({20, 10});
  add_page({20, 10}, FILETYPE_MASK);
  add_page({5, 3}, FILETYPE_REDUCEDIMAGE);
  add_page({10, 5}, FILETYPE_REDUCEDIMAGE);
  add_page({10, 5}, FILETYPE_REDUCEDIMAGE | FILETYPE_MASK);
  add_page({8, 8}, FILETYPE_PAGE);
  add_page({4, 4}, FILETYPE_REDUCEDIMAGE);
  CHECK(marks() == Marks{{0}, {5}});
  CHECK(marks(1) == Marks{{3}, {6}});
  CHECK(open()->header().levels == std::vector<Size>{{20, 10}, {10, 5}, {5, 3}});
  CHECK(open()->header().info.masked);
  CHECK_FALSE(open(1)->header().info.masked);
  const Picture mask = read_picture(*open(0, {.level = 1})->open_mask());
  CHECK(samples_of<std::uint8_t>(mask) == std::vector<std::uint8_t>(50, 255));
  CHECK_THAT(open(0, {.level = 2})->header().unread_metadata.back(), ContainsSubstring("mask"));
  CHECK_THAT(error_from(ErrorKind::file, [&] { open(1, {.level = 2}); }),
             ContainsSubstring("there is no level 2; it has levels 0 to 1"));
}

TEST_CASE_METHOD(PagedTiff, "levels that follow all the planes go to them in turn") {
  write_stack(2, "");
  add_page({2, 2}, FILETYPE_REDUCEDIMAGE);
  add_page({2, 2}, FILETYPE_REDUCEDIMAGE);
  CHECK(marks(1) == Marks{{2}, {3}});
}

TEST_CASE_METHOD(PagedTiff, "a reduced first page is a plane only if there is no other") {
  add_page({4, 4}, FILETYPE_REDUCEDIMAGE);
  add_page({2, 2}, FILETYPE_REDUCEDIMAGE);
  CHECK(marks() == Marks{{0}});
  add_page({8, 8});
  CHECK(marks() == Marks{{2}});
}

TEST_CASE_METHOD(PagedTiff, "a slide has one plane, and its levels have their own pixel size") {
  add_page({64, 32}, 0, "Aperio Image Library\r\n64x32|AppMag = 20|MPP = 0.4990|Left = 1",
           {16, 16});
  add_page({32, 16}, 0, "Aperio thumbnail");
  add_page({16, 8}, 0, "Aperio level", {16, 16});
  add_page({8, 4}, FILETYPE_REDUCEDIMAGE, "Aperio label");
  CHECK(marks(1) == Marks{{2}});
  CHECK(open()->header().levels.size() == 2);
  CHECK(open()->header().info.metadata.pixel_size == PixelSize{0.499, 0.499});
  CHECK(open(0, {.level = 1})->header().info.metadata.pixel_size == PixelSize{1.996, 1.996});
}

TEST_CASE_METHOD(PagedTiff, "OME channels become bands in any dimension order") {
  const auto [order, names, expected] = GENERATE(table<std::string, std::string, Marks>({
      {"XYCZT", "TZ", {{0, 1}, {2, 3}, {4, 5}, {6, 7}}},
      {"XYZCT", "TZ", {{0, 2}, {1, 3}, {4, 6}, {5, 7}}},
      {"XYTZC", "ZT", {{0, 4}, {1, 5}, {2, 6}, {3, 7}}},
  }));
  write_stack(
      8, ome_xml(ome_image(R"(SizeC="2" SizeZ="2" SizeT="2" DimensionOrder=")" + order + '"')));
  CHECK(marks() == expected);
  CHECK(std::string{axes().at(0).name, axes().at(1).name} == names);
}

TEST_CASE_METHOD(PagedTiff, "OME's names, sizes and order of pages are followed") {
  write_stack(4, ome_xml(ome_image(
                     R"(SizeC="2" SizeZ="2" PhysicalSizeX="250" PhysicalSizeXUnit="nm"
                        PhysicalSizeY="0.5" PhysicalSizeZ="2")",
                     R"(<Channel ID="0" Name="A &amp; B" Color="255"/><Channel ID="1"/>)" +
                         in_file(R"(IFD="3")", 1) + in_file(R"(IFD="2" FirstC="1")", 1) +
                         in_file(R"(IFD="0" FirstZ="1" PlaneCount="2")", 1))));
  CHECK(marks() == Marks{{3, 2}, {0, 1}});
  CHECK(axes() == std::vector<Axis>{{'Z', 2, 2, "µm"}});
  const Metadata metadata = open(1)->header().info.metadata;
  CHECK(metadata.pixel_size == PixelSize{0.25, 0.5});
  CHECK(metadata.bands == std::vector<BandMetadata>{{"A & B", {{"Color", "255"}}}, {}});
}

TEST_CASE_METHOD(PagedTiff, "every OME image and every other page is a plane, but a label is not") {
  write_stack(6, ome_xml(ome_image(R"(SizeC="2")") +
                         ome_image(R"(SizeZ="2")", R"(<TiffData IFD="2" PlaneCount="2"/>)") +
                         ome_image("", R"(<TiffData IFD="4"/>)", "label image") +
                         ome_image(R"(SizeZ="99")", in_file("", 2))));
  CHECK(marks() == Marks{{0, 1}, {2}, {3}, {5}});
  CHECK(axes().empty());
}

TEST_CASE_METHOD(PagedTiff, "OME-XML that the pages belie leaves them as pages, with a warning") {
  write_stack(
      2, GENERATE(ome_xml(ome_image(R"(SizeC="3")")),
                  ome_xml(ome_image(R"(SizeC="2" SizeT="9223372036854775807")")),
                  ome_xml(ome_image(R"(SizeC="2" DimensionOrder="XYCCC")")),
                  ome_xml(ome_image(R"(SizeC="2")", R"(<TiffData IFD="1"/>)")), ome_xml("<Image")));
  CHECK(marks() == Marks{{0}, {1}});
  CHECK_THAT(open()->header().unread_metadata.back(), ContainsSubstring("OME-XML"));
}

TEST_CASE_METHOD(PagedTiff, "an OME image that is partly in a missing file is an error") {
  write_stack(1, ome_xml(ome_image(R"(SizeC="2")", in_file(R"(IFD="0")", 1) +
                                                       in_file(R"(IFD="0" FirstC="1")", 2))));
  CHECK_THAT(error_from(ErrorKind::file, [&] { open(); }), ContainsSubstring("2.tif"));
}

TEST_CASE_METHOD(PagedTiff, "an ImageJ hyperstack has channels, axes and a pixel size") {
  write_stack(8,
              "ImageJ=1.54f\nimages=8\nchannels=2\nslices=2\nframes=2\nunit=micron\n"
              "spacing=1.5\nfinterval=30\ntunit=msec\n");
  CHECK(marks() == Marks{{0, 1}, {2, 3}, {4, 5}, {6, 7}});
  CHECK(axes() == std::vector<Axis>{{'T', 2, 30, "ms"}, {'Z', 2, 1.5, "µm"}});
  CHECK(open(3)->header().info.metadata.pixel_size == PixelSize{0.25, 0.5});
}

TEST_CASE_METHOD(PagedTiff, "a plane that was copied out of a stack is one plane") {
  write_stack(1, "ImageJ=1.54f\nimages=3\nslices=3\n");
  CHECK(marks() == Marks{{0}});
}

TEST_CASE_METHOD(PagedTiff, "tifffile's shape gives axes where it names them") {
  write_stack(6, R"({"shape": [2, 3, 3, 4, 1], "axes": "TZYXS"})");
  CHECK(axes() == std::vector<Axis>{{'T', 2}, {'Z', 3}});
  write_stack(6, R"({"shape": [2, 3, 3, 4], "axes": "CZYX"})");
  CHECK(marks() == Marks{{0, 3}, {1, 4}, {2, 5}});
  write_stack(6, GENERATE(R"({"shape": [2, 3, 3, 4]})", R"({"shape": [7, 3, 4], "axes": "ZYX"})",
                          R"({"shape": [-6, "x"], "axes": 1})", "{"));
  CHECK(marks().size() == 6);
  CHECK(axes().empty());
}

TEST_CASE_METHOD(PagedTiff, "a chain of pages that runs in a circle is refused") {
  write_stack(1, "");
  std::string bytes = contents_of(path);
  set_contents(path, bytes.replace(link_place(), 4, bytes.substr(4, 4)));
  CHECK_THAT(open_error(path), ContainsSubstring("runs in a circle"));
}

TEST_CASE_METHOD(PagedTiff, "any of very many planes opens, and they share one descriptor") {
  constexpr int pages = 100'000;
  write_stack(1, "");
  std::string bytes = contents_of(path);
  const std::size_t start = TIFFCurrentDirOffset(open_with_libtiff(path).get());
  const std::string directory = bytes.substr(start, link_place() + 4 - start);
  for (std::size_t page = 1, link = link_place(); page < pages; ++page, link = bytes.size() - 4) {
    const auto next = static_cast<std::uint32_t>(bytes.size());
    std::memcpy(&bytes[link], &next, sizeof(next));
    bytes += directory;
  }
  set_contents(path, bytes);

  const auto file = formats::open_image(path);
  CHECK(file->planes().count == pages);
  const auto descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const auto before = descriptors();
  std::vector<std::unique_ptr<formats::BlockSource>> planes;
  for (int page = pages - 1; page >= 0; page -= 1000) {
    planes.push_back(file->open_plane(page));
  }
  CHECK(descriptors() == before);
}

}  // namespace millrace::test
