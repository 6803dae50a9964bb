#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <vector>

#include "core/path_sandbox.hpp"
#include "formats/dataset.hpp"
#include "job/job.hpp"
#include "run/budgets.hpp"

namespace millrace::run {

/// A job's open inputs, and the planes that it runs over. An input of one plane, or with a `page`,
/// serves every plane of the others. Stacks pair by their axes, whichever order each stores them
/// in, and a stack that lacks an axis serves every index along it.
class InputFiles {
 public:
  /// Throws ErrorKind::job for a page that is not there, and for stacks that do not pair.
  InputFiles(const job::Job& job, const Sharing& engine);

  const Planes& planes() const { return planes_; }
  /// The latest revision that changed which planes are paired.
  Revision revision() const;
  /// What `{page}` stands for.
  std::int64_t page_number(std::int64_t plane) const;
  /// Beside the first output, if there is one, since the temporary folder may be small, or be
  /// memory.
  const std::filesystem::path& spool_folder() const { return spool_folder_.path(); }
  /// Which of its own planes each input gives.
  std::vector<std::int64_t> pages(std::int64_t plane) const;
  /// One source for each input.
  std::vector<std::unique_ptr<formats::BlockSource>> open(std::int64_t plane);
  /// Throws ErrorKind::file if an input has been written to since it was opened. Call it after the
  /// last read, and before a result is published.
  void check_unchanged() const;

 private:
  const job::Job& job_;
  CheckedPath spool_folder_;
  std::vector<std::unique_ptr<formats::Dataset>> files_;
  Planes planes_;
  /// For each input, its page for each of the job's planes. Empty where the two are the same.
  std::vector<std::vector<std::int64_t>> paired_pages_;
};

}  // namespace millrace::run
