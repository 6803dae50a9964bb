#pragma once

#include <exception>
#include <functional>
#include <mutex>
#include <string>
#include <utility>

#include "storage/gdal/requests.hpp"
#include "storage/range_cache.hpp"

namespace millrace::storage {

/// What the duplicates of a File share, if it was opened from a URL.
struct RemoteFile {
  explicit RemoteFile(std::string address)
      : url(std::move(address)),
        status(gdal::remote_status(url)),
        cache(status.size_bytes, std::bind_front(gdal::fetch_range, url)) {}

  std::string url;
  gdal::RemoteStatus status;  ///< As it was when the file was opened.
  RangeCache cache;
  std::mutex mutex;                     ///< Guards `withheld_failure`.
  std::exception_ptr withheld_failure;  ///< What File::try_read() could not throw.
};

}  // namespace millrace::storage
