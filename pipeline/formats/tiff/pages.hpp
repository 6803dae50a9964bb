#pragma once

#include <cstdint>
#include <vector>

#include "core/geometry.hpp"
#include "formats/metadata/ifd.hpp"

namespace millrace::formats::tiff {

/// The limit on the directories in a file's chain, including levels and masks.
constexpr std::int64_t max_pages = 2'000'000;
/// The limit on the companions of one plane: its reduced levels and its masks.
constexpr std::int64_t max_companions = 512;

/// A summary of a directory, with just enough to decide its role in the file.
struct Page {
  enum class Role : std::uint8_t { plane, reduced, mask, unused };

  std::uint64_t offset = 0;
  std::uint32_t width_px = 0;
  std::uint32_t height_px = 0;
  std::uint16_t bands = 1;
  std::uint16_t bits = 1;
  Role role = Role::plane;
  bool tiled = false;

  Size size() const { return {width_px, height_px}; }
  /// Whether the two pages can be in one stack.
  bool matches(const Page& other) const {
    return size() == other.size() && bands == other.bands && bits == other.bits;
  }
};

/// The directories of one level of a plane.
struct LevelPages {
  Page image;
  std::uint64_t mask_offset = 0;  ///< The offset of the mask's directory, or 0.
};

/// A file's chain of directories, sorted into planes, reduced levels and masks.
class Pages {
 public:
  /// `tiff` must outlive this object.
  explicit Pages(const IfdReader& tiff);

  const std::vector<Page>& all() const { return pages_; }
  /// The indices of the pages that are planes. There is at least one.
  std::vector<std::int64_t> planes() const;
  /// The levels of the plane at page `index`: the page itself, and then its reduced levels from the
  /// largest down.
  std::vector<LevelPages> levels_of(std::int64_t index) const;

 private:
  struct Companion {
    std::int32_t plane;
    std::int32_t page;
  };

  void assign_companions();
  std::vector<Page> companions_of(std::int64_t index) const;

  const IfdReader& tiff_;
  std::vector<Page> pages_;
  std::vector<Companion> companions_;  ///< The levels and masks in the chain, sorted by plane.
};

/// Whether the file is a QPTIFF: a slide from Akoya (formerly PerkinElmer), in which every page
/// describes itself in XML.
bool is_qptiff(const Ifd& first);

/// Tells a QPTIFF's channels from their levels, and both from the thumbnail, label and overview.
void find_qptiff_roles(const IfdReader& tiff, std::vector<Page>& pages);

}  // namespace millrace::formats::tiff
