#pragma once

#include <functional>
#include <list>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "batch/targets.hpp"
#include "formats/dataset.hpp"
#include "plan/plan.hpp"

namespace millrace::batch {

/// A job's output files. If it is destroyed before publish(), it leaves no file but those of
/// earlier planes that have `{page}` in their path.
class OutputFiles final : public Target {
 public:
  /// Checks every output for every plane, so that no work is done in vain. It writes nothing.
  OutputFiles(plan::BoundJob& bound, exec::RunContext& context);

  plan::Scope scope() const override { return {}; }
  void begin_plane(const plan::Plan& plan, std::int64_t plane,
                   std::span<exec::OpenStore> stores) override;
  void end_plane(std::int64_t plane) override;
  void publish() override;

  /// Publishes the files, but leaves the blocks that a resumable run has kept.
  void publish_last_plane() { publish_files(bound_.planes().count - 1, true); }

  /// The writer of an output, between begin_plane() and end_plane().
  formats::DatasetWriter& writer(std::size_t output) { return *writers_.at(output); }

  /// Calls `copy` with as many threads for copying encoded blocks as the budget has room for.
  void with_copying_threads(const std::function<void(const formats::Copying&)>& copy);

 private:
  void lay_out_stacks();
  void check_page_paths() const;
  void publish_files(std::int64_t plane, bool is_last);
  /// Writes a world file if the job asks for one, or if an older one would misplace the image.
  std::list<storage::OutputFile> write_any_world_file(std::size_t output,
                                                      const storage::Location& location,
                                                      std::int64_t plane);

  plan::BoundJob& bound_;
  const job::Job& job_;
  exec::RunContext& context_;
  std::string corrections_;
  /// The planes of each output. The stack of an output that has a file for each plane is empty.
  std::vector<formats::Stack> stacks_;
  std::vector<std::shared_ptr<formats::DatasetWriter>> writers_;
  // These two come from the latest Plan.
  plan::Budgets budgets_;
  std::int64_t writer_bytes_ = 1;
};

}  // namespace millrace::batch
