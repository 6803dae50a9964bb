#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "formats/driver.hpp"
#include "job/batch.hpp"
#include "plan/bound_job.hpp"

// An output's record says which job made it, from which inputs and under which revision of the
// rules. A resumed run skips the outputs whose records are current.

namespace millrace::batch {

/// Names the corrected rules that decide the job's pixels, in any plane of its inputs. It is empty
/// if the first release gave the same pixels. Records and shards' parts include it, so that pixels
/// from before a correction are neither skipped as up to date nor merged with new ones. With
/// `shards`, only the levels that the parts of so many shards hold are considered.
std::string corrections_of(plan::BoundJob& bound, std::optional<int> shards = {});

/// The job's inputs, followed by their sidecars and by the files that they name.
std::vector<std::filesystem::path> files_read(const job::Job& job,
                                              const formats::DriverTable& drivers);

/// Throws ErrorKind::job if one of `outputs` is among the `files` that a job reads. A batch has
/// checked the inputs themselves, but cannot know of the sources of a VRT.
void refuse_replacing(const std::vector<std::filesystem::path>& files,
                      const std::vector<job::Batch::Written>& outputs,
                      const formats::DriverTable& drivers);

/// The text that a record gives as a file's maker. `role` comes from job::role_of().
std::string maker_text(const job::Job& job, const std::string& role,
                       const std::string& corrections);

/// Compares the records of an item's files with what a run of the item would record now.
class RecordCheck {
 public:
  RecordCheck(const job::Job& job, const formats::DriverTable& drivers)
      : job_(job), drivers_(drivers) {}

  /// Reads the inputs' headers only if the record is otherwise this job's.
  bool is_current(const job::Batch::Written& file);

 private:
  const job::Job& job_;
  const formats::DriverTable& drivers_;
  std::optional<std::string> corrections_;
};

/// Whether every output is recorded as made by this batch from the inputs as they are now. A file
/// whose record this machine cannot read counts if it was written after `since`.
bool has_current_outputs(const job::Batch& batch, std::filesystem::file_time_type since);

}  // namespace millrace::batch
