#include "tune/lesson.hpp"

#include <algorithm>

namespace millrace::tune {

job::Shape lesson_of(const Findings& findings, const job::Shape& older) {
  if (findings.verdict == Findings::Verdict::out_of_time) {
    return older;
  }
  const job::Shape& untuned = findings.candidates.front().shape;
  const job::Shape& winner =
      findings.winner == 0 ? untuned : findings.finalists[findings.winner].shape;

  job::Shape lesson = older;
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
  learn(&job::Shape::chunk);
  learn(&job::Shape::buffers);
  learn(&job::Shape::work_group);
  learn(&job::Shape::work_item);
  learn(&job::Shape::scratch_in);
  return lesson;
}

}  // namespace millrace::tune
