#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "memory/governor.hpp"
#include "plan/regions.hpp"
#include "plan/schedule.hpp"
#include "run/intake.hpp"
#include "run/outlet.hpp"

namespace millrace::run {

struct Station;

struct Chunk {
  std::int64_t step = 0;  ///< Of the walk.
  plan::Visit visit;
  plan::Regions regions;
  std::map<plan::StoreId, std::vector<Block*>> blocks;  ///< What it reads, until it is gathered.
};

/// The place of a chunk from when it is gathered until its pixels are written or copied out.
struct Slot {
  Station* station = nullptr;
  int index = 0;  ///< As the station's stream knows it.
  memory::HostBuffer<double> table;
  Chunk chunk;
  std::vector<Share> shares;
  std::int64_t readers = 0;  ///< The tasks that have yet to read its downloads.
};

}  // namespace millrace::run
