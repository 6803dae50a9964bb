#include "plan/sizing.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <ranges>
#include <tuple>
#include <utility>
#include <vector>

#include "core/units.hpp"

namespace millrace::plan {
namespace {

/// Swaths narrow until they carry no more than this from row to row, so that a wider image takes no
/// more memory, but not so far that much is decoded twice.
constexpr std::int64_t wanted_carry_bytes = 16 * mib;
constexpr double tolerated_decoding = 1.08;

/// A cost grows by up to this factor as `had` falls short of `wanted`.
double shortage(std::int64_t had, std::int64_t wanted) {
  return 2 - static_cast<double>(std::min(had, wanted)) / static_cast<double>(wanted);
}

/// The host memory of tables and counters. Counters are read one copy at a time, and added to their
/// device's total and then to the whole.
std::int64_t reductions_bytes(const Pass& pass, int devices) {
  std::int64_t bytes = 0;
  for (const graph::Node& node : pass.graph) {
    if (const auto* table = std::get_if<graph::Table>(&node.operation)) {
      bytes += table->held_bytes;
    } else if (const graph::Routine* routine = node.routine()) {
      bytes += (devices > 1 ? 3 : 2) * routine->counters.bytes();
    }
  }
  return bytes;
}

constexpr double nearly_as_fast = 1.15;
/// Files lie in rows, so of two shapes that cost about the same, the wide one is quicker.
constexpr double tall_penalty = 1.02;
/// Chunks with less work than this are refused, since the run would seem to hang.
constexpr std::int64_t least_useful_px = 2048;

/// Powers of two below the unit, then the unit doubled again and again, then `most`.
std::vector<std::int64_t> sides_to_try(std::int64_t unit, std::int64_t most) {
  std::vector<std::int64_t> sides;
  for (std::int64_t side = 1; side < std::min(unit, most); side *= 2) {
    sides.push_back(side);
  }
  for (std::int64_t side = unit; side < most; side *= 2) {
    sides.push_back(side);
  }
  sides.push_back(most);
  return sides;
}

std::int64_t largest_area(const Bounds& chunk) {
  return std::ranges::max(chunk.computed, {}, &Size::area).area();
}

/// Tries shapes from the largest down. With `prunes`, it leaves out those that have so many chunks
/// that their fixed costs alone rule them out.
std::vector<Schedule> sampled_schedules(const Footprint& footprint, Size most, bool prunes) {
  const std::int64_t least_px =
      std::min(least_useful_px, largest_area(footprint.bounds(most, Thoroughness::sample)));
  const std::vector<std::int64_t> heights = sides_to_try(footprint.unit().height, most.height);
  const std::vector<std::int64_t> widths = sides_to_try(footprint.unit().width, most.width);
  double best_s = std::numeric_limits<double>::infinity();
  std::vector<Schedule> schedules;
  for (const std::int64_t height : std::views::reverse(heights)) {
    for (const std::int64_t width : std::views::reverse(widths)) {
      const Size size = footprint.pass().chunk_for({width, height});
      if (prunes && footprint.fixed_cost_s(size) > nearly_as_fast * best_s) {
        break;
      }
      const Bounds chunk = footprint.bounds(size, Thoroughness::sample);
      if (largest_area(chunk) < least_px) {
        continue;
      }
      if (std::optional<Schedule> schedule = footprint.arrange(chunk, Thoroughness::sample)) {
        if (!footprint.lacks_asked_decoder(*schedule)) {
          best_s = std::min(best_s, schedule->cost_s);
        }
        schedules.push_back(std::move(*schedule));
      }
    }
  }
  if (std::isfinite(best_s)) {
    std::erase_if(schedules, std::bind_front(&Footprint::lacks_asked_decoder, &footprint));
  }
  // Of shapes that tie, the lowest is taken.
  std::ranges::reverse(schedules);
  return schedules;
}

std::optional<Schedule> exact_schedule(const Footprint& footprint, Size chunk) {
  return footprint.arrange(footprint.bounds(chunk, Thoroughness::exact), Thoroughness::exact);
}

}  // namespace

Footprint::Footprint(const Pass& pass, const Program& program, const std::vector<Store>& stores,
                     const Limits& limits)
    : pass_(pass),
      program_(program),
      stores_(stores),
      limits_(limits),
      whole_(bounds(pass.size(), Thoroughness::exact)),
      costs_(pass, program, stores, limits, whole_),
      swath_unit_px_(pass.whole_blocks(stores).width) {
  for (const Write& write : pass.writes) {
    const Size block = stores[write.store].layout.grid.block;
    if (write.halvings == 0) {
      unit_ = smaller(image(),
                      {std::lcm(unit_.width, block.width), std::lcm(unit_.height, block.height)});
    }
  }
}

Size Footprint::largest_chunk() const {
  Size largest = image();
  for (const Write& write : pass_.writes) {
    largest = smaller(largest, stores_[write.store].layout.largest_chunk.value_or(largest));
  }
  return largest;
}

Bounds Footprint::bounds(Size chunk, Thoroughness thoroughness) const {
  return largest_bounds(pass_, stores_, chunk, thoroughness);
}

Buffers Footprint::buffers(const Bounds& chunk) const {
  return size_buffers(pass_, program_, chunk.held, chunk.chunk, limits_.style);
}

std::int64_t Footprint::device_bytes(const Buffers& buffers, int host_slots) const {
  const int device_slots = limits_.unified_memory ? 0 : std::min(limits_.buffers, host_slots);
  return buffers.intermediate_bytes() + buffers.slot_bytes() * (host_slots + device_slots);
}

std::int64_t Footprint::least_host_bytes(const Bounds& chunk) const {
  const Size swath{swath_widths(chunk.chunk).back(), chunk.chunk.height};
  Schedule schedule{.buffers = buffers(chunk)};
  allocate_io(schedule, chunk, bounds(swath, Thoroughness::sample), 0);
  return schedule.host_bytes;
}

double Footprint::longest_launch_ms(const Bounds& chunk) const {
  double longest_s = 0;
  for (const Kernel& kernel : program_.kernels) {
    longest_s = std::max(longest_s, costs_.kernel_s(kernel, chunk));
  }
  return 1000 * longest_s;
}

double Footprint::ideal_cost_s() const {
  return costs_.pass_s(whole_, whole_, buffers(whole_));
}

bool Footprint::lacks_asked_decoder(const Schedule& schedule) const {
  return std::ranges::any_of(decoded_reads(), [&](const DecodedRead& read) {
    return stores_[read.store].decoder == CodecChoice::device &&
           schedule.find_decoded(read.store) == nullptr;
  });
}

std::optional<Schedule> Footprint::arrange(const Bounds& chunk, Thoroughness thoroughness) const {
  const bool would_step_back = std::ranges::any_of(whole_.stores, [&](const auto& use) {
    return use.second.is_scattered && stores_[use.first].layout.sequential;
  });
  if (would_step_back && chunk.chunk != image()) {
    return std::nullopt;
  }
  // Where the device's codecs do not all fit, its decoders give way first.
  std::vector<EncodedWrite> encoded = encoded_writes(pass_, stores_, chunk.chunk);
  std::vector<DecodedRead> decoded = decoded_reads();
  std::optional<Schedule> schedule = arrange(chunk, thoroughness, encoded, decoded);
  if (!schedule && !decoded.empty()) {
    schedule = arrange(chunk, thoroughness, encoded, {});
  }
  return schedule || encoded.empty() ? schedule : arrange(chunk, thoroughness, {}, {});
}

std::vector<DecodedRead> Footprint::decoded_reads() const {
  std::vector<DecodedRead> reads;
  for (std::size_t upload = 0; upload < program_.uploads.size(); ++upload) {
    const auto* read = std::get_if<graph::Read>(&pass_.graph[program_.uploads[upload]].operation);
    if (read == nullptr || stores_[read->store].decoder == CodecChoice::host) {
      continue;
    }
    const Store& store = stores_[read->store];
    const std::int64_t blocks = whole_.stores.at(read->store).span.area();
    if (blocks > 0 &&
        (store.decoder == CodecChoice::device || device_decodes_sooner(store, blocks, limits_))) {
      const BlockFormat format = decodable_format(store).value();
      reads.push_back({upload, read->store, format, wanted_batch_blocks(format, blocks)});
    }
  }
  return reads;
}

std::optional<Schedule> Footprint::arrange(const Bounds& chunk, Thoroughness thoroughness,
                                           const std::vector<EncodedWrite>& encoded,
                                           const std::vector<DecodedRead>& decoded) const {
  Schedule schedule{{{image(), chunk.chunk}}, buffers(chunk), encoded, launchings(chunk)};
  for (const EncodedWrite& each : encoded) {
    schedule.buffers.downloads[each.write] = each.buffers.packed_bytes;
  }
  for (DecodedRead each : decoded) {
    const std::int64_t offsets_bytes =
        chunk.stores.at(each.store).span.area() * std::int64_t{sizeof(std::uint32_t)};
    each.samples_bytes = std::exchange(schedule.buffers.uploads[each.upload], offsets_bytes);
    each.batch_blocks = 1;
    schedule.decoded.push_back(each);
  }
  if (!fit_device(schedule, chunk) || !fit_host(schedule, chunk, thoroughness)) {
    return std::nullopt;
  }
  schedule.device_slots = std::min(limits_.buffers, schedule.host_slots);
  // The decoders' batches take the same memory whatever the chunk, so it has no price.
  schedule.device_bytes = device_bytes(schedule);
  schedule.cost_s += costs_.encoding_s(schedule) + costs_.holding_s(schedule);
  if (!fit_decoders(schedule)) {
    return std::nullopt;
  }
  schedule.device_bytes = device_bytes(schedule);
  for (const DecodedRead& wanted : decoded_reads()) {
    schedule.cost_s += costs_.decoding_delay_s(wanted, schedule);
  }
  schedule.cost_s *= shortage(schedule.host_slots, wanted_slots(chunk)) *
                     std::max(1.0, longest_launch_ms(chunk) / limits_.max_launch_ms);
  return schedule;
}

bool Footprint::fit_decoders(Schedule& schedule) const {
  const std::int64_t other_host_bytes = schedule.host_bytes;
  for (int halvings = 0; !schedule.decoded.empty(); ++halvings) {
    schedule.host_bytes = other_host_bytes;
    bool can_shrink = false;
    for (DecodedRead& read : schedule.decoded) {
      const Store& store = stores_[read.store];
      const IoAllocation& io = schedule.stores.at(read.store);
      const std::int64_t blocks = whole_.stores.at(read.store).span.area();
      read.batch_blocks =
          std::max<std::int64_t>(wanted_batch_blocks(read.format, blocks) >> halvings, 1);
      // One batch is read from the file while another is decoded, and chunks use a third.
      read.batches = std::min(io.workers, read.batch_blocks < blocks ? 2 : 1);
      read.cache_blocks = std::min(io.blocks + (read.batches + 1) * read.batch_blocks, blocks);
      schedule.host_bytes += read.host_bytes();
      can_shrink |= read.batch_blocks > 1;
      if (store.decoder == CodecChoice::automatic &&
          device_decoding_s(read.format, blocks, read.batch_blocks, limits_) >=
              host_decoding_s(store, blocks, limits_)) {
        return false;
      }
    }
    const bool fits = has_small_buffers(schedule) &&
                      device_bytes(schedule) <= limits_.device_bytes &&
                      schedule.host_bytes <= limits_.host_bytes;
    if (fits || !can_shrink) {
      return fits;
    }
  }
  return true;
}

bool Footprint::has_small_buffers(const Schedule& schedule) const {
  return schedule.largest_buffer_bytes() <= std::min(limits_.max_alloc_bytes, max_buffer_bytes);
}

std::int64_t Footprint::device_bytes(const Schedule& schedule) const {
  std::int64_t bytes = device_bytes(schedule.buffers, schedule.host_slots);
  for (const EncodedWrite& each : schedule.encoded) {
    bytes +=
        std::reduce(each.buffers.scratch.begin(), each.buffers.scratch.end(), each.samples_bytes);
  }
  for (const DecodedRead& each : schedule.decoded) {
    bytes += each.device_bytes();
  }
  for (const Launching& each : schedule.launchings) {
    bytes += each.arena_bytes + each.counter_bytes;
  }
  return bytes;
}

std::vector<Launching> Footprint::launchings(const Bounds& chunk) const {
  std::vector<Launching> all;
  all.reserve(program_.kernels.size());
  for (const Kernel& kernel : program_.kernels) {
    all.push_back(launching_of(pass_.graph, kernel, chunk.computed[kernel.root].area(), limits_));
  }
  return all;
}

bool Footprint::is_whole_blocks(Size chunk, StoreId store) const {
  const int halvings = std::ranges::find(pass_.writes, store, &Write::store)->halvings;
  return stores_[store].layout.grid.is_whole_blocks(halved(chunk, halvings));
}

int Footprint::wanted_slots(const Bounds& chunk) const {
  // A slot is held until its blocks are written, so there must be enough to feed every encoder.
  std::int64_t blocks = 0;
  for (const Write& write : pass_.writes) {
    blocks += write.halvings == 0 ? chunk.stores.at(write.store).span.area() : 0;
  }
  const std::int64_t feeding =
      pass_.measures() ? 1 : divide_up(limits_.threads * std::int64_t{3}, 2 * blocks);
  const std::int64_t chunks = Grid{image(), chunk.chunk}.count();
  return static_cast<int>(std::min(limits_.buffers + 1 + feeding, chunks));
}

bool Footprint::fit_device(Schedule& schedule, const Bounds& chunk) const {
  if (!has_small_buffers(schedule)) {
    return false;
  }
  schedule.host_slots = wanted_slots(chunk);
  while (schedule.host_slots > 0 && device_bytes(schedule) > limits_.device_bytes) {
    --schedule.host_slots;
  }
  return schedule.host_slots > 0;
}

bool Footprint::fit_host(Schedule& schedule, const Bounds& chunk, Thoroughness thoroughness) const {
  const std::vector<std::int64_t> widths = swath_widths(chunk.chunk);
  const auto swath_of = [&](std::size_t index) {
    return bounds({widths[index], chunk.chunk.height}, thoroughness);
  };
  std::size_t first = 0;
  while (first + 1 < widths.size() && carried_bytes(chunk, swath_of(first)) > wanted_carry_bytes &&
         costs_.decoded_bytes(chunk, swath_of(first + 1)) <=
             tolerated_decoding * costs_.decoded_bytes(chunk, whole_)) {
    ++first;
  }

  std::optional<Schedule> best;
  for (std::size_t index = first; index < widths.size(); ++index) {
    const Bounds swath = swath_of(index);
    Schedule trial = schedule;
    const std::optional<int> workers = fit_workers(trial, chunk, swath);
    if (!workers) {
      continue;
    }
    trial.walk.swath_columns = divide_up(widths[index], chunk.chunk.width);
    trial.cost_s =
        costs_.pass_s(chunk, swath, buffers(chunk)) * shortage(*workers, limits_.threads);
    if (!best || trial.cost_s < best->cost_s) {
      best = trial;
    }
    if (*workers == limits_.threads) {
      break;
    }
  }
  schedule = best.value_or(schedule);
  return best.has_value();
}

std::vector<std::int64_t> Footprint::swath_widths(Size chunk) const {
  const bool reads_from_the_top = std::ranges::any_of(
      whole_.stores, [&](const auto& use) { return stores_[use.first].layout.sequential; });
  const std::int64_t step = std::lcm(chunk.width, swath_unit_px_);
  const std::int64_t columns = reads_from_the_top ? 1 : divide_up(image().width, step);

  std::vector<std::int64_t> widths{image().width};
  for (std::int64_t swaths = 2; swaths < 2 * columns; swaths += divide_up(swaths, 4)) {
    const std::int64_t width = divide_up(columns, swaths) * step;
    if (width < widths.back()) {
      widths.push_back(width);
    }
  }
  // A swath that is wider than those of a function's results would wait for the next of them.
  for (const auto& [id, use] : whole_.stores) {
    const Store& store = stores_[id];
    const std::int64_t widest = store.swath_px * image().width / store.layout.grid.image.width;
    while (store.swath_px > 0 && widths.size() > 1 && widths.front() > widest) {
      widths.erase(widths.begin());
    }
  }
  return widths;
}

std::optional<int> Footprint::fit_workers(Schedule& schedule, const Bounds& chunk,
                                          const Bounds& swath) const {
  const auto fits = [&](int workers) {
    allocate_io(schedule, chunk, swath, workers);
    return schedule.host_bytes <= limits_.host_bytes;
  };
  for (int workers = limits_.threads; workers > 0; workers /= 2) {
    if (fits(workers)) {
      return workers;
    }
  }
  if (fits(0)) {
    return 0;
  }
  schedule.host_slots = 1;
  return fits(0) ? std::optional(0) : std::nullopt;
}

void Footprint::allocate_io(Schedule& schedule, const Bounds& chunk, const Bounds& swath,
                            int workers) const {
  schedule.reductions_bytes = reductions_bytes(pass_, limits_.devices);
  schedule.host_bytes = schedule.reductions_bytes +
                        schedule.buffers.table_bytes * schedule.host_slots * limits_.devices;
  for (const auto& [id, use] : chunk.stores) {
    const Store& store = stores_[id];
    const std::int64_t all_blocks = whole_.stores.at(id).span.area();
    const bool is_serial = store.layout.sequential && !store.layout.encodes_ahead;
    const std::int64_t most_workers =
        is_serial ? 1 : std::min(all_blocks, store.layout.useful_workers);
    IoAllocation& io = schedule.stores[id];
    // A caller's function would idle between its calls if only one writer prepared them.
    const int wanted_workers = store.call ? 2 * workers : workers;
    io.workers = static_cast<int>(std::clamp<std::int64_t>(wanted_workers, 1, most_workers));
    io.blocks = 0;
    io.spare_blocks = 0;
    io.is_scattered = use.is_scattered;
    if (pass_.writes_to(id) ? !store.is_resident && !is_whole_blocks(chunk.chunk, id)
                            : !store.layout.is_in_place) {
      const std::int64_t other_columns =
          std::max<std::int64_t>(swath.stores.at(id).span.width - use.span.width, 0);
      const std::int64_t ahead = workers > 0 ? use.span.area() + 2 * std::int64_t{io.workers} : 0;
      io.blocks = std::min(use.span.area() + use.carry_rows * other_columns + ahead, all_blocks);
      io.spare_blocks = use.is_scattered ? use.carry_rows * other_columns : 0;
    }
    // A cache on the device needs the host's memory only for the blocks that the host decodes for
    // it.
    const std::int64_t held_blocks = schedule.find_decoded(id) != nullptr ? io.workers : io.blocks;
    schedule.host_bytes += held_blocks * store.block_bytes() +
                           io.workers * store.layout.worker_bytes + store.cache_bytes;
  }
}

std::int64_t Footprint::carried_bytes(const Bounds& chunk, const Bounds& swath) const {
  std::int64_t bytes = 0;
  for (const auto& [id, use] : chunk.stores) {
    if (stores_[id].layout.is_in_place) {
      continue;
    }
    bytes += use.carry_rows * swath.stores.at(id).span.width * stores_[id].block_bytes();
  }
  return bytes;
}

std::optional<Schedule> choose_schedule(const Footprint& footprint, const Limits& limits) {
  const Size most = footprint.pass().chunk_for(
      smaller(limits.chunk.value_or(footprint.image()), footprint.largest_chunk()));
  if (limits.chunk) {
    if (std::optional<Schedule> asked = exact_schedule(footprint, most)) {
      return asked;
    }
  }

  std::vector<Schedule> schedules = sampled_schedules(footprint, most, true);
  bool is_pruned = true;
  while (!schedules.empty()) {
    const double good_s =
        nearly_as_fast * std::ranges::min_element(schedules, {}, &Schedule::cost_s)->cost_s;
    const auto choice = std::ranges::min_element(schedules, {}, [&](const Schedule& schedule) {
      const Size chunk = schedule.walk.chunks.block;
      return std::tuple(schedule.cost_s > good_s, chunk.area(),
                        schedule.cost_s * (chunk.height > chunk.width ? tall_penalty : 1));
    });
    if (std::optional<Schedule> exact = exact_schedule(footprint, choice->walk.chunks.block)) {
      return exact;
    }
    if (std::exchange(is_pruned, false)) {
      // The sample has misjudged a shape, so it may have ruled out others wrongly.
      schedules = sampled_schedules(footprint, most, false);
    } else {
      schedules.erase(choice);
    }
  }
  return std::nullopt;
}

}  // namespace millrace::plan
