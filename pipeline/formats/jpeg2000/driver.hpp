#pragma once

#include "formats/driver.hpp"

// JPEG 2000 is read through OpenJPEG itself. libvips misplaces an image that does not start at the
// corner of its grid, fails on some orders of tiles, and guesses what bands mean.
//
// OpenJPEG never sees the file, only a small codestream for each block that is read:
//
//   on opening     description  the boxes, and `codestream` for where each tile lies
//                  layout       the blocks, and the memory that a reader needs
//   for each tile  tile_index   where each code-block lies, from the headers of the packets
//   for each block excerpt      a codestream of the code-blocks that it needs from one tile
//                  decoder      OpenJPEG turns the excerpt into samples
//                  pixels       the samples become bands
namespace millrace::formats::jpeg2000 {

/// The entry of Header::unread_metadata for a file whose only georeferencing is GML.
constexpr std::string_view unread_gml = "georeferencing in GML";

/// Reads JP2 files and bare codestreams.
DriverTable::Row driver();

}  // namespace millrace::formats::jpeg2000
