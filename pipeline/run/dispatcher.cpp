#include "run/dispatcher.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/error.hpp"

namespace millrace::run {
namespace {

/// The most that wait while the device opens.
constexpr std::int64_t most_early_chunks = 1024;

}  // namespace

Dispatcher::Dispatcher(const PassSetting& setting) : setting_(setting) {
  const plan::Schedule& schedule = setting.planned.schedule;
  for (const auto& [id, staffing] : schedule.stores) {
    const plan::Store& store = setting.stores[id];
    if (setting.planned.pass.writes_to(id)) {
      outlets_.try_emplace(id, id, store, setting.open_stores[id], staffing, setting.grant);
    } else {
      intakes_.try_emplace(id, id, store, setting.open_stores[id], staffing, setting.grant);
    }
  }
  for (Station& station : setting.stations) {
    tasks_.emplace_back(Open{&station});
  }
}

std::vector<Task> Dispatcher::follow(const Outcome& outcome) {
  failure_ = failure_ ? failure_ : outcome.failure;
  if (outcome.culprit != nullptr) {
    outcome.culprit->member.failure = outcome.failure;
  }
  try {
    // Even after a failure, so that the next attempt knows every block that is in the file.
    if (outcome.task) {
      std::visit([this](const auto& task) { done(task); }, *outcome.task);
    }
    fail_if_cancelled(setting_.observer.stop);
    if (!failure_) {
      while (seat_next_chunk() || hold_next_chunk()) {
      }
      employ_workers();
    }
  } catch (...) {
    failure_ = failure_ ? failure_ : std::current_exception();
  }
  if (failure_) {
    tasks_.clear();
  }
  return std::exchange(tasks_, {});
}

void Dispatcher::conclude() const {
  if (failure_) {
    std::rethrow_exception(failure_);
  }
  for (const plan::Write& write : setting_.planned.pass.writes) {
    ensure(setting_.open_stores[write.store].written_px ==
               setting_.stores[write.store].layout.grid.image.area(),
           "a pass has room enough to finish");
  }
  ensure(next_step_ == steps_ && !holding_ && waiting_.empty(), "a pass visits every chunk");
}

void Dispatcher::done(const Open& open) {
  seating_.open(*open.station);
}

void Dispatcher::done(const Decode& decode) {
  intakes_.at(decode.store).decoded(decode, setting_.tally);
}

void Dispatcher::done(const Gather& gather) {
  for (auto& [id, intake] : intakes_) {
    intake.release(std::exchange(gather.slot->chunk.blocks.at(id), {}));
  }
  tasks_.emplace_back(Compute{gather.slot});
}

void Dispatcher::done(const Compute& compute) {
  Slot& slot = *compute.slot;
  Station& station = *slot.station;
  ++station.member.account.chunks;
  seating_.computed(slot);
  if (setting_.planned.pass.measures()) {
    setting_.tally.progress.done_pixels += slot.chunk.visit.chunk.area();
    seating_.give_back(slot);
    show_progress();
    return;
  }
  slot.shares.clear();
  const std::vector<plan::Write>& writes = setting_.planned.pass.writes;
  for (std::size_t index = 0; index < writes.size(); ++index) {
    std::byte* samples = station.stream->download(slot.index, index);
    Outlet& outlet = outlets_.at(writes[index].store);
    const Rect& chunk = slot.chunk.regions.stores.at(writes[index].store);
    slot.readers += station.planned.schedule.find_deflated(index) != nullptr
                        ? outlet.accept_packed(chunk, samples, slot)
                        : outlet.accept(chunk, samples, slot, slot.shares);
  }
  if (!slot.shares.empty()) {
    ++slot.readers;
    tasks_.emplace_back(Scatter{&slot});
  }
}

void Dispatcher::done(const Scatter& scatter) {
  for (const Share& share : scatter.slot->shares) {
    outlets_.at(share.store).copied(share);
  }
  stop_reading(*scatter.slot);
}

void Dispatcher::done(const Encode& encode) {
  if (encode.part == Encode::Phase::encoding) {
    outlets_.at(encode.store).encoded(encode);
    return;
  }
  outlets_.at(encode.store).written(encode, setting_.tally);
  if (encode.piece.lender != nullptr) {
    stop_reading(*encode.piece.lender);
  }
  show_progress();
}

void Dispatcher::show_progress() const {
  if (setting_.observer.on_progress) {
    setting_.observer.on_progress(setting_.tally.progress);
  }
}

void Dispatcher::stop_reading(Slot& slot) {
  if (--slot.readers == 0) {
    seating_.give_back(slot);
  }
}

bool Dispatcher::hold_next_chunk() {
  const plan::Walk& walk = setting_.planned.schedule.walk;
  // Chunks that share a block take no room in an intake, so that alone would not stop them.
  const std::int64_t most_waiting =
      seating_.is_any_open() ? 4 * std::int64_t{setting_.limits.threads} + seating_.slot_count()
                             : most_early_chunks;
  if (!holding_) {
    if (next_step_ == steps_ || std::ssize(waiting_) >= most_waiting) {
      return false;
    }
    const plan::Visit visit = walk.visit(next_step_, setting_.region);
    Chunk chunk{next_step_++, visit, plan::infer_bounds(setting_.planned.pass, visit.chunk)};
    if (!outlets_.empty() && std::ranges::all_of(outlets_, [&](const auto& outlet) {
          return outlet.second.is_written(chunk.regions.stores.at(outlet.first));
        })) {
      pass(chunk);
      return true;
    }
    holding_ = std::move(chunk);
  }
  for (auto& [id, intake] : intakes_) {
    if (!intake.hold(holding_->regions.stores.at(id), holding_->blocks[id])) {
      return false;
    }
  }
  pass(*holding_);
  waiting_.push_back(std::move(*holding_));
  holding_.reset();
  return true;
}

void Dispatcher::pass(const Chunk& chunk) {
  std::map<plan::StoreId, std::vector<Rect>> later;
  for (const std::optional<Rect>& neighbour : {chunk.visit.right, chunk.visit.below}) {
    if (neighbour) {
      for (const auto& [id, pixels] :
           plan::infer_bounds(setting_.planned.pass, *neighbour).stores) {
        if (neighbour == chunk.visit.right ||
            !setting_.planned.schedule.stores.at(id).is_scattered) {
          later[id].push_back(pixels);
        }
      }
    }
  }
  for (auto& [id, intake] : intakes_) {
    intake.pass(chunk.regions.stores.at(id), later[id]);
  }
}

bool Dispatcher::seat_next_chunk() {
  Slot* slot = seating_.offer(steps_ - next_step_ + std::ssize(waiting_) + (holding_ ? 1 : 0));
  if (waiting_.empty() || slot == nullptr) {
    return false;
  }
  Chunk& chunk = waiting_.front();
  for (const auto& [id, blocks] : chunk.blocks) {
    // The last block is the likeliest not to be decoded.
    if (!std::ranges::all_of(std::views::reverse(blocks), &Block::is_decoded)) {
      return false;
    }
  }
  for (auto& [id, outlet] : outlets_) {
    if (!outlet.reserve(chunk.regions.stores.at(id))) {
      return false;
    }
  }
  seating_.take(*slot);
  slot->chunk = std::move(chunk);
  waiting_.pop_front();
  tasks_.emplace_back(Gather{slot});
  return true;
}

void Dispatcher::employ_workers() {
  for (auto& [id, outlet] : outlets_) {
    while (const std::optional<Encode> encode = outlet.next_encode()) {
      tasks_.emplace_back(*encode);
    }
  }
  for (auto& [id, intake] : intakes_) {
    while (const std::optional<Decode> decode = intake.next_decode()) {
      tasks_.emplace_back(*decode);
    }
  }
}

}  // namespace millrace::run
