#pragma once

#include <filesystem>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "batch/output_stacks.hpp"
#include "batch/targets.hpp"
#include "formats/dataset.hpp"
#include "plan/plan.hpp"
#include "storage/output_file.hpp"

namespace millrace::batch {

/// A job's output files. If it is destroyed before publish(), it leaves no file but the finished
/// ones of outputs that have `{page}`, `{t}` or `{z}` in their path.
class OutputFiles final : public Target {
 public:
  /// Checks every output for every plane, so that no work is done in vain. It writes nothing.
  OutputFiles(plan::BoundJob& bound, exec::RunContext& context);

  plan::Scope scope() const override { return {}; }
  void begin_plane(const plan::Plan& plan, std::int64_t plane,
                   std::span<exec::OpenStore> stores) override;
  void end_plane(std::int64_t plane) override;
  void publish() override;

  /// Makes each store go on from the draft of that name, which is an OutputFormat::draft.
  void use_draft(std::string name) { draft_ = std::move(name); }
  /// Publishes the files, but leaves the blocks that a resumable run has kept.
  void publish_last_plane() { publish_files(true); }

  /// The writer of an output, between begin_plane() and end_plane(). Null if it lacks the plane.
  formats::DatasetWriter* writer(std::size_t output) { return writers_.at(output).get(); }

  /// Calls `copy` with as many threads for copying encoded blocks as the budget has room for.
  void with_copying_threads(const std::function<void(const formats::Copying&)>& copy);

 private:
  struct OpenFile {
    std::shared_ptr<formats::DatasetWriter> writer;
    Georeferencing ground;
    bool has_last_plane = false;  ///< Only a file of a split output is known to end early.
    std::list<storage::OutputFile> world_files;
  };

  void check_split_paths() const;
  OpenFile create_file(const plan::Plan& plan, const FileKey& key, const plan::FilePlane& place,
                       std::int64_t plane);
  /// Publishes all open files, or only those that have their last plane.
  void publish_files(bool is_last);
  /// Writes a world file if the job asks for one, or if an older one would misplace the image.
  std::list<storage::OutputFile> write_any_world_file(std::size_t output,
                                                      const storage::Location& location,
                                                      const Georeferencing& ground) const;

  plan::BoundJob& bound_;
  const job::Job& job_;
  exec::RunContext& context_;
  std::string corrections_;
  std::string draft_;
  OutputStacks stacks_;
  std::map<FileKey, OpenFile> files_;
  /// The writers of the present plane.
  std::vector<std::shared_ptr<formats::DatasetWriter>> writers_;
  // These two come from the latest Plan.
  plan::Budgets budgets_;
  std::int64_t writer_bytes_ = 1;
};

}  // namespace millrace::batch
