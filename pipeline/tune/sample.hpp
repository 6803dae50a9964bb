#pragma once

#include <filesystem>

#include "job/job.hpp"
#include "plan/plan.hpp"
#include "storage/temporary.hpp"

namespace millrace::tune {

/// A job that writes only a part of each of another's outputs, to a hidden folder that is gone with
/// this object. The folder is beside the first output, so that it is on the same disk.
class Sample {
 public:
  /// `plan` is the whole job's, and outlives the sample.
  Sample(const job::Job& job, const plan::Plan& plan);
  Sample(const Sample&) = delete;
  Sample& operator=(const Sample&) = delete;

  /// Takes about this many pixels of the largest output, with room for `chunk`, and the same share
  /// of the others.
  void resize(double pixels, Size chunk);

  const job::Job& job() const { return job_; }
  /// Of the largest output, as is the next.
  Size size() const { return part_of(whole_).size(); }
  Size whole() const { return whole_; }

 private:
  Rect part_of(Size image) const;

  const plan::Plan& plan_;
  Size whole_;
  Size wanted_;
  graph::Definition crop_;
  job::Job job_;
  storage::TemporaryFolder folder_;
};

}  // namespace millrace::tune
