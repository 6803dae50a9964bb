#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

// Requests for a URL, through GDAL's virtual file systems. One that fails for a passing reason is
// repeated with back-off. Every failure is an ErrorKind::file that names the URL without secrets.
namespace millrace::storage::gdal {

struct RemoteStatus {
  std::int64_t size_bytes = 0;
  std::string
      version;  ///< The ETag, or else the time of the last change. Empty if neither is known.

  bool operator==(const RemoteStatus&) const = default;
};

/// Asks the server about a file, and makes GDAL forget what it has cached of that file.
RemoteStatus remote_status(const std::string& url);

/// Those of `urls` that exist. They are all asked for at once.
std::vector<std::string> existing_urls(const std::vector<std::string>& urls);

/// Fills `bytes` from a range that lies within the file, with one request. Any thread may call it.
void fetch_range(const std::string& url, std::int64_t offset, std::span<std::byte> bytes);

}  // namespace millrace::storage::gdal
