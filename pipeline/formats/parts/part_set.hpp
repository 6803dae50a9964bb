#pragma once

#include <span>
#include <string>
#include <vector>

#include "formats/parts/part_file.hpp"

namespace millrace::formats {

/// An entry, and the file that holds it.
struct Stored {
  Entry entry;
  const PartFile* file = nullptr;

  void read(std::span<std::byte> room) const { file->read(entry, room); }
};

/// The entries that several files have now, in order. The files outlive it.
class PartSet {
 public:
  /// `name` is what messages call them.
  PartSet(std::string name, const std::vector<const PartFile*>& files);

  /// Those of one series, each index once.
  std::span<const Stored> find(const Entry& series) const;
  /// The same, but it throws ErrorKind::file unless they are those from 0 to `count` - 1.
  std::span<const Stored> find_all(const Entry& series, std::int64_t count) const;

 private:
  std::string name_;
  std::vector<Stored> stored_;
};

}  // namespace millrace::formats
