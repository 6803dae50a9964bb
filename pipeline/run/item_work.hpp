#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "run/output_files.hpp"
#include "run/plane_run.hpp"

namespace millrace::run {

/// The devices, the memory and the report of one item, and what any portion of it does with a
/// plane.
class ItemWork {
 public:
  ItemWork(const job::Job& job, const Loan& loan, const Observer& observer,
           trace::Recorder* recorder);

  /// Calls `work`, and reports on it. The item is done, unless that throws or says otherwise.
  Report account_for(const std::function<void()>& work);

  const job::Job& job() const { return job_; }
  const Loan& loan() const { return loan_; }
  Report::Item& item() { return report_.items.front(); }
  /// Each thing is told once, however many planes it is true of.
  void warn(const std::string& message);
  void spool_in(std::filesystem::path folder) { setting_.spool_folder = std::move(folder); }

  /// `job` may differ from the item's in its portion. The devices begin to open.
  Preparation prepare(const job::Job& job, InputFiles& inputs, std::int64_t plane);
  std::vector<formats::DatasetWriter*> begin_plane(std::int64_t plane, const Preparation& prepared,
                                                   OutputFiles& outputs) const;
  void run_plane(std::int64_t plane, Preparation& prepared, std::vector<OpenStore> stores,
                 KeptCounts* kept) const;
  /// Gives `copy` as many threads as the budget has room for.
  void with_writers(const Preparation& prepared,
                    const std::function<void(const formats::Copying&)>& copy);
  void end_plane(std::int64_t plane, const Preparation& prepared, OutputFiles& outputs);

 private:
  void note(const Preparation& prepared);

  const job::Job& job_;
  const Loan& loan_;
  const Observer& observer_;
  trace::Recorder* recorder_;
  Report report_;
  bool has_shown_devices_ = false;
  memory::Ledger ledger_{recorder_};
  Tally tally_;
  HeadStart head_start_;
  Team team_{loan_};
  ItemSetting setting_;
};

}  // namespace millrace::run
