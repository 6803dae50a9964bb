#include "formats/tiff/pages.hpp"

#include <tiff.h>

#include <algorithm>
#include <functional>
#include <iterator>
#include <map>
#include <tuple>
#include <utility>

#include "core/units.hpp"
#include "formats/tiff/pixel_format.hpp"

namespace millrace::formats::tiff {
namespace {

using Role = Page::Role;

Page read_page(const Ifd& directory, std::uint64_t offset) {
  const std::uint64_t kind = directory.number(TIFFTAG_SUBFILETYPE, 0);
  Role role = Role::plane;
  if ((kind & FILETYPE_MASK) != 0) {
    role = Role::mask;
  } else if ((kind & FILETYPE_REDUCEDIMAGE) != 0 ||
             directory.number(TIFFTAG_OSUBFILETYPE, 0) == OFILETYPE_REDUCEDIMAGE) {
    role = Role::reduced;
  }
  return {offset,
          static_cast<std::uint32_t>(directory.number(TIFFTAG_IMAGEWIDTH, 0)),
          static_cast<std::uint32_t>(directory.number(TIFFTAG_IMAGELENGTH, 0)),
          static_cast<std::uint16_t>(directory.number(TIFFTAG_SAMPLESPERPIXEL, 1)),
          static_cast<std::uint16_t>(directory.number(TIFFTAG_BITSPERSAMPLE, 1)),
          role,
          directory.has(TIFFTAG_TILEWIDTH)};
}

std::vector<Page> read_chain(const IfdReader& tiff) {
  std::vector<Page> pages;
  std::uint64_t directory_bytes = 0;
  for (std::uint64_t offset = tiff.first_offset(); offset != 0;) {
    // This is Floyd's cycle detection: in a loop, some page equals the page half as far along.
    if ((!pages.empty() && offset == pages[pages.size() / 2].offset) ||
        directory_bytes > tiff.size_bytes()) {
      tiff.file().fail("the TIFF header is damaged: its chain of pages runs in a circle");
    }
    if (std::ssize(pages) == max_pages) {
      tiff.file().fail("it has more pages than the limit of {}", max_pages);
    }
    const Ifd directory(tiff, offset);
    pages.push_back(read_page(directory, offset));
    directory_bytes += directory.size_bytes();
    offset = directory.next_offset();
  }
  return pages;
}

bool is_reduction_of(const Page& page, const Page& full) {
  return page.width_px <= full.width_px && page.height_px <= full.height_px &&
         page.size() != full.size() && page.width_px > 0 && page.height_px > 0;
}

void check_companions(const IfdReader& tiff, std::uint64_t count) {
  if (count > max_companions) {
    tiff.file().fail("a page has more levels and masks than the limit of {}", max_companions);
  }
}

/// Reads the SubIFDs of a page. Either the tag lists them all, or it lists the first and each links
/// to the next. A link may also lead to another plane's level, so links are followed only while the
/// pages shrink.
std::vector<Page> read_sub_pages(const IfdReader& tiff, const Page& parent) {
  const TagValues listed = Ifd(tiff, parent.offset).values(TIFFTAG_SUBIFD);
  check_companions(tiff, listed.count);
  std::vector<Page> pages;
  std::uint64_t link = 0;
  for (const std::uint64_t offset : tiff.read_integers(listed, 0, listed.count)) {
    if (offset != 0) {
      const Ifd directory(tiff, offset);
      pages.push_back(read_page(directory, offset));
      link = listed.count == 1 ? directory.next_offset() : 0;
    }
  }
  while (link != 0) {
    const Ifd directory(tiff, link);
    const Page page = read_page(directory, link);
    if (page.role != Role::reduced || !is_reduction_of(page, pages.back())) {
      break;
    }
    pages.push_back(page);
    check_companions(tiff, pages.size());
    link = directory.next_offset();
  }
  return pages;
}

/// Aperio flags neither its levels nor its thumbnail, but tiles only the levels.
void find_aperio_roles(std::vector<Page>& pages) {
  for (Page& page : std::span(pages).subspan(1)) {
    if (!page.tiled) {
      page.role = Role::unused;
    } else if (page.role == Role::plane && is_reduction_of(page, pages.front())) {
      page.role = Role::reduced;
    }
  }
}

/// Makes planes of the largest pages in a file that has only levels or masks, such as GDAL's .ovr
/// and .msk.
void promote_largest(std::vector<Page>& pages) {
  const Page first = pages.front();
  for (Page& page : pages) {
    if (page.role == first.role && !is_reduction_of(page, first)) {
      page.role = Role::plane;
    }
  }
}

/// Whether the file is a camera's raw data, of which a TIFF reader would see only a preview.
bool is_camera_raw(const IfdReader& tiff, const Ifd& first, const Page& page) {
  using namespace std::string_view_literals;
  return first.has(TIFFTAG_DNGVERSION) || tiff.file().peek(8, 4) == "CR\2\0"sv ||
         (page.role == Role::reduced && first.has(TIFFTAG_SUBIFD));
}

}  // namespace

Pages::Pages(const IfdReader& tiff) : tiff_(tiff), pages_(read_chain(tiff)) {
  const Ifd first(tiff);
  if (is_camera_raw(tiff, first, pages_.front())) {
    refuse_camera_raw(tiff.file());
  }
  constexpr std::uint16_t zeiss_lsm_tag = 34412;
  if (first.has(zeiss_lsm_tag) && tiff.size_bytes() > 4 * gib) {
    refuse(tiff.file(), "Zeiss LSM offsets that wrap at 4 GiB",
           "bfconvert -bigtiff IN OUT.ome.tif");
  }
  if (pages_.front().tiled && first.text(TIFFTAG_IMAGEDESCRIPTION, 6) == "Aperio") {
    find_aperio_roles(pages_);
  } else if (is_qptiff(first)) {
    find_qptiff_roles(tiff, pages_);
  }
  if (std::ranges::count(pages_, Role::plane, &Page::role) == 0) {
    promote_largest(pages_);
  }
  assign_companions();
}

std::vector<std::int64_t> Pages::planes() const {
  std::vector<std::int64_t> indices;
  for (std::int64_t index = 0; index < std::ssize(pages_); ++index) {
    if (pages_[index].role == Role::plane) {
      indices.push_back(index);
    }
  }
  return indices;
}

/// Assigns each level and mask in the chain to the plane before it. If a run of planes is followed
/// by n levels or masks of one size, those belong to the run's last n planes, in order.
void Pages::assign_companions() {
  std::vector<std::int32_t> run;
  std::map<std::tuple<Role, std::uint32_t, std::uint32_t>, std::vector<std::int32_t>> alike;
  const auto end_run = [&] {
    for (const auto& [kind, indices] : alike) {
      const std::size_t count = indices.size() <= run.size() ? indices.size() : 1;
      for (std::size_t nth = 0; nth < count; ++nth) {
        companions_.push_back({run[run.size() - count + nth], indices[nth]});
      }
    }
    alike.clear();
    run.clear();
  };
  for (std::int32_t index = 0; index < std::ssize(pages_); ++index) {
    const Page& page = pages_[index];
    if (page.role == Role::plane) {
      if (!alike.empty()) {
        end_run();
      }
      run.push_back(index);
    } else if (page.role != Role::unused && !run.empty()) {
      alike[{page.role, page.width_px, page.height_px}].push_back(index);
      check_companions(tiff_, alike.size());
    }
  }
  end_run();
  std::ranges::stable_sort(companions_, {}, &Companion::plane);
}

std::vector<Page> Pages::companions_of(std::int64_t index) const {
  std::vector<Page> found;
  for (const Companion& each :
       std::ranges::equal_range(companions_, index, {}, &Companion::plane)) {
    found.push_back(pages_[each.page]);
  }
  std::ranges::copy(read_sub_pages(tiff_, pages_[index]), std::back_inserter(found));
  return found;
}

std::vector<LevelPages> Pages::levels_of(std::int64_t index) const {
  std::vector<Page> companions = companions_of(index);
  std::ranges::stable_sort(companions, std::greater(), [](const Page& page) {
    return std::pair(page.width_px, page.height_px);
  });
  std::vector<LevelPages> levels{{pages_[index]}};
  for (const Page& page : companions) {
    if (page.role != Role::mask && page.bands == pages_[index].bands &&
        is_reduction_of(page, levels.back().image)) {
      levels.push_back({page});
    }
  }
  for (LevelPages& level : levels) {
    const auto mask = std::ranges::find_if(companions, [&](const Page& page) {
      return page.role == Role::mask && page.size() == level.image.size();
    });
    level.mask_offset = mask == companions.end() ? 0 : mask->offset;
  }
  return levels;
}

}  // namespace millrace::formats::tiff
