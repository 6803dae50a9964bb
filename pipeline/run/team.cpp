#include "run/team.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "core/error.hpp"
#include "device/device.hpp"

namespace millrace::run {
namespace {

struct Fault {
  std::string message;
  bool is_refusal = false;
};

Fault fault_of(const Member& member) {
  try {
    std::rethrow_exception(member.failure);
  } catch (const device::OutOfDeviceMemory& refusal) {
    return {refusal.what(), true};
  } catch (...) {
    return {current_error().what()};
  }
}

}  // namespace

void Team::enlist(const std::vector<device::Info>& devices) {
  if (!members_.empty()) {
    return;
  }
  const auto is_lost = [&](const device::Info& info) {
    return loan_.lost_devices.contains(info.index);
  };
  for (const device::Info& info : devices) {
    Member& member = members_.emplace_back(Member{{info.name, info.type, info.index}});
    member.is_out = is_lost(info) && !std::ranges::all_of(devices, is_lost);
    if (!member.is_out) {
      member.device = loan_.open_device(info);
    }
  }
}

std::vector<Station> Team::staff(const Preparation& prepared, std::int64_t most) {
  std::multimap<std::int64_t, std::size_t> by_load;
  for (std::size_t nth = 0; nth < members_.size(); ++nth) {
    members_[nth].failure = nullptr;
    if (!members_[nth].is_out) {
      by_load.emplace(loan_.governor.granted_on(members_[nth].account.index), nth);
    }
  }
  const plan::PlannedPass& first = prepared.plan.passes.front();
  std::map<int, Station> by_device;
  for (auto next = by_load.begin(); next != by_load.end() && std::ssize(by_device) < most; ++next) {
    const std::size_t nth = next->second;
    const Budgets& own = prepared.own_budgets[nth];
    const bool is_like_first = prepared.devices[nth].identity() == prepared.device().identity();
    const plan::Limits& limits = is_like_first ? prepared.budgets.limits : own.limits;
    std::optional<plan::PlannedPass> planned =
        is_like_first ? first : plan::for_other_device(first, prepared.plan.stores, limits);
    if (planned) {
      by_device.emplace(members_[nth].account.index,
                        Station{members_[nth], limits, own.capacity, std::move(*planned)});
    }
  }
  if (by_device.empty()) {
    throw device::OutOfDeviceMemory("the chunks fit none of the devices that are left");
  }
  std::vector<Station> stations;
  stations.reserve(by_device.size());
  for (auto& [index, station] : by_device) {
    stations.push_back(std::move(station));
  }
  return stations;
}

std::vector<std::string> Team::drop_failed() {
  std::vector<std::string> warnings;
  const auto is_well = [](const Member& member) { return !member.is_out && !member.failure; };
  for (Member& member : members_) {
    if (!member.failure) {
      continue;
    }
    const Fault fault = fault_of(member);
    if (!fault.is_refusal && std::ranges::none_of(members_, is_well)) {
      recall_refusers();
    }
    if (std::ranges::any_of(members_, is_well)) {
      member.is_out = true;
      member.account.error = fault.is_refusal ? "" : fault.message;
      warnings.push_back(fmt::format("going on without device {}, {}: {}", member.account.index,
                                     member.account.name, fault.message));
    }
  }
  return warnings;
}

void Team::recall_refusers() {
  for (Member& member : members_) {
    if (member.device.valid() && member.account.error.empty()) {
      member.is_out = false;
    }
  }
}

std::vector<Report::Device> Team::accounts() const {
  std::vector<Report::Device> all;
  all.reserve(members_.size());
  for (const Member& member : members_) {
    all.push_back(member.account);
  }
  return all;
}

}  // namespace millrace::run
