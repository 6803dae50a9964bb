#include "formats/tiff/qptiff.hpp"

#include <tiff.h>

#include <array>
#include <cstdio>
#include <pugixml.hpp>
#include <string>

namespace millrace::formats::tiff {
namespace {

constexpr const char* qptiff_root = "PerkinElmer-QPI-ImageDescription";

struct QptiffPage {
  std::string type;
  BandMetadata band;
};

QptiffPage describe_qptiff_page(const Container& tiff, const Page& page) {
  const std::string xml = RawDirectory(tiff, page.offset).text(TIFFTAG_IMAGEDESCRIPTION);
  pugi::xml_document document;
  // The declaration may say UTF-16, though the text is in bytes.
  document.load_buffer(xml.data(), xml.size(), pugi::parse_default, pugi::encoding_utf8);
  const pugi::xml_node root = document.child(qptiff_root);
  QptiffPage described{root.child_value("ImageType"), {.name = root.child_value("Biomarker")}};
  // In a scan of many cycles, Name is the filter and repeats.
  if (described.band.name.empty()) {
    described.band.name = root.child_value("Name");
  }
  std::array<std::uint8_t, 3> colour{};
  auto& [red, green, blue] = colour;
  // NOLINTNEXTLINE(cert-err34-c): a wrong number would only give a wrong colour.
  if (std::sscanf(root.child_value("Color"), "%hhu,%hhu,%hhu", &red, &green, &blue) == 3) {
    described.band.channel = ome_colour(red, green, blue);
  }
  return described;
}

}  // namespace

bool is_qptiff(const RawDirectory& first) {
  const std::string start = first.text(TIFFTAG_IMAGEDESCRIPTION, 256);
  return start.find(std::string("<") + qptiff_root) != std::string::npos;
}

void find_qptiff_roles(const Container& tiff, std::vector<Page>& pages) {
  for (Page& page : std::span(pages).subspan(1)) {
    const std::string type = describe_qptiff_page(tiff, page).type;
    if (type == "ReducedResolution") {
      page.role = Page::Role::reduced;
    } else if (type == "Thumbnail" || type == "Overview" || type == "Label") {
      page.role = Page::Role::unused;
    }
  }
}

Contents read_qptiff_contents(const Container& tiff, const Pages& pages) {
  Series series{pages.planes()};
  if (are_alike(pages, series.pages) && pages.all().front().bands == 1) {
    series.channels = std::ssize(series.pages);
    for (const std::int64_t page : series.pages) {
      series.bands.push_back(describe_qptiff_page(tiff, pages.all()[page]).band);
    }
  }
  return {.series = {series},
          .convention = Convention::microscope,
          .revision = pages.all().size() > 1 ? Revision::second : Revision::first};
}

}  // namespace millrace::formats::tiff
