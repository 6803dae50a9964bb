#pragma once

#include <memory>
#include <string>

#include "formats/driver.hpp"
#include "millrace/array.hpp"

// An image in the caller's memory, as a Dataset and as an output. Blocks are copied straight from
// and to the caller's samples. Messages call an array `name`, and every error is an ErrorKind::job.
namespace millrace::formats {

/// Throws unless the array has data, a shape within the limits, and strides that can be addressed.
void check_array(const std::string& name, const InputArray& array);

/// As check_array(), and throws if the strides could put two samples at one address.
void check_output_array(const std::string& name, const OutputArray& array);

/// Whether the ranges of addresses that two checked arrays span have a byte in common.
bool may_overlap(const InputArray& input, const OutputArray& output);

/// Opens a checked array, whose memory must outlive the dataset and its planes.
std::unique_ptr<Dataset> open_array(const std::string& name, const InputArray& array,
                                    const ReadOptions& options);

/// A driver that writes to a checked array, and to no file. An output's path chooses it by having
/// no extension. The result must have the array's size and planes.
DriverTable::Row array_driver(const OutputArray& array);

}  // namespace millrace::formats
