#pragma once

#include "device/catalogue.hpp"
#include "job/job.hpp"
#include "memory/ledger.hpp"
#include "millrace/millrace.hpp"
#include "plan/limits.hpp"

namespace millrace::run {

struct Budgets {
  plan::Limits limits;     ///< Of one run.
  memory::Bytes capacity;  ///< Of all the runs of an engine together, as this run sees it.
};

/// Sets those of the limits that the shape has.
void apply_shape(const job::Shape& shape, plan::Limits& limits);

/// Settles what the job and the engine leave open, from the device and the machine.
Budgets settle_budgets(const job::Resources& resources, const millrace::Engine::Options& options,
                       const device::Info& device, bool in_float64);

}  // namespace millrace::run
