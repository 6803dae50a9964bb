#include "tune/lesson.hpp"

#include <algorithm>

namespace millrace::tune {

job::LaunchConfig lesson_of(const Findings& findings, const job::LaunchConfig& older) {
  if (findings.verdict == Findings::Verdict::out_of_time) {
    return older;
  }
  const job::LaunchConfig& untuned = findings.candidates.front().shape;
  const job::LaunchConfig& winner =
      findings.winner == 0 ? untuned : findings.finalists[findings.winner].shape;

  job::LaunchConfig lesson = older;
  const auto learn = [&](auto part) {
    const bool was_varied = std::ranges::any_of(findings.candidates, [&](const Candidate& each) {
      return each.shape.*part != untuned.*part;
    });
    if (winner.*part != untuned.*part) {
      lesson.*part = winner.*part;
    } else if (was_varied && findings.untried == 0) {
      (lesson.*part).reset();
    }
  };
  learn(&job::LaunchConfig::chunk);
  learn(&job::LaunchConfig::buffers);
  learn(&job::LaunchConfig::work_group);
  learn(&job::LaunchConfig::work_item);
  learn(&job::LaunchConfig::scratch_in);
  return lesson;
}

}  // namespace millrace::tune
