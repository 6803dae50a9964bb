#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/path_sandbox.hpp"
#include "core/url.hpp"
#include "storage/file.hpp"
#include "storage/gdal/requests.hpp"
#include "storage/output_file.hpp"

namespace millrace::storage {

/// Where an image's bytes are, or will be: a path or a URL, and the sandbox it must lie in.
/// Drivers reach their bytes only through a Location.
class Location {
 public:
  /// With a null sandbox, the path may lead anywhere. The locations of one job share their
  /// `remote_files`, if it is given.
  Location(std::filesystem::path path, std::shared_ptr<const PathSandbox> sandbox = nullptr,
           std::shared_ptr<RemoteFiles> remote_files = nullptr);

  const std::filesystem::path& path() const { return path_; }
  const PathSandbox* sandbox() const { return sandbox_.get(); }
  RemoteFiles& remote_files() const { return *remote_files_; }
  /// What messages call the location.
  std::string name() const { return shown_path(path_.native()); }

  /// The place of `key` in this folder. A URL's query stays at the end.
  Location inside(const std::string& key) const;
  /// The place of `name` in the folder that holds this file. A URL's query stays at the end.
  Location beside(const std::string& name) const;
  /// Another path in the same sandbox.
  Location at(std::filesystem::path path) const {
    return {std::move(path), sandbox_, remote_files_};
  }

  /// Opens the file for reads of any range, from any thread. Throws ErrorKind::file as
  /// File::open_for_reading() does. For a Zarr store, it opens the metadata at the root.
  File open() const;
  /// Opens a file, or returns nothing if it is certain that there is none.
  std::optional<File> open_if_present() const;

  /// Begins a file that appears here whole or not at all. With `sync`, its bytes reach the disk
  /// before it appears. Throws ErrorKind::file if it cannot be created.
  OutputFile create(bool sync) const { return {path_, sync, sandbox()}; }

 private:
  std::filesystem::path path_;
  std::shared_ptr<const PathSandbox> sandbox_;
  std::shared_ptr<RemoteFiles> remote_files_;
};

/// Notices that an input is written to while it is being read. Renaming, replacing or removing the
/// file does not count, since its readers hold it open.
class FileWatch {
 public:
  /// Create the watch before the first byte of `file` is read.
  explicit FileWatch(const File& file);

  /// Watches other files of the same image, which lie in the sandbox of `image`. OpenSlide opens
  /// such a file by name again and again, so replacing or removing it does count.
  void add(const Location& image, std::span<const std::filesystem::path> paths);

  /// Throws ErrorKind::file if any of the files has changed.
  void check() const;

 private:
  File file_;
  struct statx first_status_;
  std::vector<std::pair<std::filesystem::path, struct statx>> other_files_;
  std::vector<std::pair<std::filesystem::path, std::optional<std::string>>> stores_;
  std::vector<std::filesystem::path> urls_;
  std::vector<gdal::RemoteStatus> url_statuses_;
};

}  // namespace millrace::storage
