#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "formats/dataset.hpp"
#include "formats/driver.hpp"
#include "formats/parts.hpp"
#include "storage/file.hpp"
#include "storage/location.hpp"

namespace millrace::formats::tiff {

/// Reads and writes TIFF and BigTIFF, with GeoTIFF, COG and OME-TIFF.
DriverTable::Row driver();

/// Whether the file begins as a TIFF or a BigTIFF does.
bool recognises(const storage::File& file);

/// Whether a TIFF is a scanner's slide that only OpenSlide reads correctly. Only the first
/// directory is read.
bool is_vendor_slide(const storage::File& file);

/// Without its `location`, an OME-TIFF whose planes lie in several files is refused.
std::unique_ptr<Dataset> open_image(storage::File file, const ReadOptions& options,
                                    const std::optional<storage::Location>& location = {});

/// The other files that hold planes or the metadata of an OME-TIFF.
std::vector<std::filesystem::path> other_files_of(const storage::File& file,
                                                  const storage::Location& location);

/// Whether the file could exceed 4 GiB if none of its pixels compressed.
bool needs_big_tiff(const std::string& name, const Stack& stack, const OutputFormat& format);

BlockLayout sink_layout(const std::filesystem::path& path, const ImageInfo& info,
                        const OutputFormat& format, Layer layer);

std::unique_ptr<DatasetWriter> create_sink(const storage::Location& output, const Stack& stack,
                                           const OutputFormat& format);

/// Encodes blocks as the TIFF at `path` will hold them, and adds them to the shard's part `file`,
/// which must outlive the writer.
std::unique_ptr<PartWriter> part_writer(PartFile& file, const std::filesystem::path& path,
                                        const OutputFormat& format);

}  // namespace millrace::formats::tiff
