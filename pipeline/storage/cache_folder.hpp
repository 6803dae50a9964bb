#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::storage {

/// Values that are kept between runs, a file for each key, in a folder of `millrace` under
/// XDG_CACHE_HOME or ~/.cache. Threads and processes can share it: a file appears whole or not at
/// all, and a damaged one counts as absent.
///
/// A file is "millrace cache 1\n", the CRC-32 of the rest as 8 hex digits, a newline, the key, a
/// zero byte and the value.
class CacheFolder {
 public:
  explicit CacheFolder(std::string_view name);

  std::optional<std::string> find(std::string_view key) const;
  /// The keys of all values, sorted. This reads every file.
  std::vector<std::string> keys() const;

  // These three throw ErrorKind::file if the folder cannot be written.
  void store(std::string_view key, std::string_view value) const;
  void remove(std::string_view key) const;
  /// Removes all but the `count` files that were stored last.
  void keep_newest(std::size_t count) const;

 private:
  std::filesystem::path file_of(std::string_view key) const;

  std::filesystem::path folder_;  ///< Empty if the user has no home.
};

}  // namespace millrace::storage
