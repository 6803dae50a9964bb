#include <tiff.h>

#include "core/units.hpp"
#include "formats/metadata/ifd.hpp"
#include "formats/tiff/tiff_source.hpp"

namespace millrace::formats::tiff {
namespace {

/// Hamamatsu's files pass 4 GiB without being BigTIFFs: the offset in their header has 64 bits.
std::uint64_t first_directory_of_slide(const IfdReader& tiff) {
  if (tiff.is_bigtiff() || tiff.order() == std::endian::big) {
    return tiff.first_offset();
  }
  const std::uint64_t wide = tiff.read_integers(TagValues{4, 1, 8}, 0, 1).front();
  const bool is_near_the_end = tiff.size_bytes() - wide < 4 * gib;
  return is_near_the_end ? wide : tiff.first_offset();
}

}  // namespace

bool is_vendor_slide(const storage::File& file) {
  const IfdReader tiff(file.duplicate());
  const Ifd first(tiff, first_directory_of_slide(tiff));
  const auto start_of = [&](std::uint16_t tag) { return first.text(tag, 4 * kib); };
  const std::string description = start_of(TIFFTAG_IMAGEDESCRIPTION);
  const std::string software = start_of(TIFFTAG_SOFTWARE);
  const std::uint64_t compression = first.number(TIFFTAG_COMPRESSION, COMPRESSION_NONE);

  const bool is_aperio_jpeg_2000 =
      description.starts_with("Aperio") && (compression == 33003 || compression == 33005);
  const bool is_hamamatsu = first.has(65420);
  const bool is_leica = description.find("leica-microsystems.com/scn") != std::string::npos;
  const bool is_philips =
      software.starts_with("Philips") && description.find("DPUfsImport") != std::string::npos;
  const bool is_trestle = software.starts_with("MedScan");
  const bool is_ventana = start_of(TIFFTAG_XMLPACKET).find("<iScan") != std::string::npos;
  return is_aperio_jpeg_2000 || is_hamamatsu || is_leica || is_philips || is_trestle || is_ventana;
}

}  // namespace millrace::formats::tiff
