#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

// What made an output, kept so that a later run can skip it. docs/batches.md has the format.
namespace millrace::io {

/// A digest of a recipe and of its input files as they are now. Empty if one of them is missing.
std::optional<std::string> provenance_of(const std::string& recipe,
                                         const std::vector<std::filesystem::path>& inputs);

/// Whether the file was recorded with this provenance, and has not changed since.
bool has_provenance(const std::filesystem::path& output, const std::string& provenance);

/// For a file that has just been published. Throws ErrorKind::file if no record can be kept.
void record_provenance(const std::filesystem::path& output, const std::string& provenance);

}  // namespace millrace::io
