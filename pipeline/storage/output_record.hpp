#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "storage/file.hpp"

// What made an output, kept so that a later run can skip it. docs/reference/stored-formats.md has
// the format.
namespace millrace::storage {

/// A digest of a recipe and of its input files as they are now. Empty if one of them is missing.
std::optional<std::string> provenance_of(const std::string& recipe,
                                         const std::vector<std::filesystem::path>& inputs);

/// A digest that is the same on every machine, and for a copy of a file that keeps its time.
std::string portable_digest(const std::string& text,
                            const std::vector<std::filesystem::path>& inputs = {});

/// What the file was recorded as made by. Empty if it has no record, or has changed since.
std::optional<std::string> recorded_maker(const std::filesystem::path& output);

/// For a finished file that is about to be named `output`. A record that cannot be kept is not
/// worth a failure.
void record(const File& file, const std::filesystem::path& output, const std::string& made);

}  // namespace millrace::storage
