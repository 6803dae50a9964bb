#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <vector>

#include "io/source.hpp"
#include "job/job.hpp"
#include "run/budgets.hpp"

namespace millrace::run {

/// A job's open inputs, and the planes that it runs over. An input of one plane, or with a `page`,
/// serves every plane of the others.
class InputFiles {
 public:
  /// Throws ErrorKind::job for a page that is not there, and for stacks of different heights.
  InputFiles(const job::Job& job, const Sharing& engine);

  const Planes& planes() const { return planes_; }
  /// What `{page}` stands for.
  std::int64_t page_number(std::int64_t plane) const;
  /// Beside the first output, if there is one, since the temporary folder may be small, or be
  /// memory.
  std::filesystem::path spool_folder() const;
  /// Which of its own planes each input gives.
  std::vector<std::int64_t> pages(std::int64_t plane) const;
  /// One source for each input.
  std::vector<std::unique_ptr<io::Source>> open(std::int64_t plane);

 private:
  const job::Job& job_;
  std::vector<std::unique_ptr<io::ImageFile>> files_;
  Planes planes_;
};

}  // namespace millrace::run
