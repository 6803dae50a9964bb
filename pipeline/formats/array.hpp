#pragma once

#include <memory>
#include <string>

#include "core/callers_image.hpp"
#include "formats/driver.hpp"

// An image that the caller holds, as a Dataset and as an output. Pixels go straight from and to the
// caller's arrays or functions. Messages call an image `name`, and every error is an
// ErrorKind::job.
namespace millrace::formats {

/// Throws unless the array has data, a shape within the limits, and strides that can be addressed.
void check_array(const std::string& name, const InputArray& array);

/// Throws unless the reader has a function, and a shape and blocks within the limits.
void check_reader(const std::string& name, const InputReader& reader);

/// As check_array(), and throws if the strides could put two samples at one address.
void check_output_array(const std::string& name, const OutputArray& array);

/// Whether the ranges of addresses that two checked arrays span have a byte in common.
bool may_overlap(const InputArray& input, const OutputArray& output);

/// Opens a checked array or reader. An array's memory must outlive the dataset and its planes.
std::unique_ptr<Dataset> open_callers_image(const std::string& name, const CallersImage& image,
                                            const ReadOptions& options);

/// A driver that writes to a checked array, and to no file. An output's path chooses it by having
/// no extension. The result must have the array's size and planes.
DriverTable::Row array_driver(const OutputArray& array);

/// Like array_driver(), for a caller who takes the result tile by tile.
DriverTable::Row tiles_driver(const OutputTiles& tiles);

}  // namespace millrace::formats
