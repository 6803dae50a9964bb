#pragma once

#include <string>

#include "formats/vips/savers.hpp"

namespace millrace::formats::vips {

/// What the installed libvips does with a format. That depends on its version, its modules and
/// their codecs, so it is found out by saving a tiny image in memory.
struct SaverTrial {
  std::string failure;  ///< Why the format cannot be written. Empty if it can.
  bool keeps_exif_and_xmp = false;
};

/// Each saver is tried once in a process.
SaverTrial try_saver(const Saver& saver);

}  // namespace millrace::formats::vips
