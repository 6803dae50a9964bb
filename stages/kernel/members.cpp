#include "stages/kernel/members.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "core/error.hpp"
#include "core/literals.hpp"
#include "core/units.hpp"

namespace millrace::stages {
namespace {

/// Every device has 64 KiB of constant memory. The rest is for the kernel's own constants.
constexpr std::size_t most_constant_floats = 48 * kib / sizeof(float);

class MemberWriter {
 public:
  void add_number(const std::string& name, double value, SampleType type) {
    add("Sample", name, literal(value, type));
  }

  void add_table(const std::string& name, const std::vector<double>& numbers) {
    if (constant_floats_ + numbers.size() <= most_constant_floats) {
      add("__constant float*", name, fmt::format("constant_tables + {}", constant_floats_));
      constant_floats_ += numbers.size();
      for (const double number : numbers) {
        constants_ += literal(number, SampleType::float32) + ",\n";
      }
    } else {
      std::vector<double>& global = members_.global_numbers;
      add("__global const float*", name,
          fmt::format("(__global const float*)tables.samples + {}", global.size()));
      global.insert(global.end(), numbers.begin(), numbers.end());
    }
    add("int", name + "_length", std::to_string(numbers.size()));
  }

  void offer(std::string_view type, const std::string& name, const std::string& value) {
    if (!names_.contains(name)) {
      add(type, name, value);
    }
  }

  PixelMembers members() && {
    // One array, because a device may allow only eight.
    if (constant_floats_ > 0) {
      members_.definitions =
          fmt::format("__constant float constant_tables[] = {{\n{}}};\n", constants_);
    }
    return std::move(members_);
  }

 private:
  /// The job's checks have made sure that `name` is an identifier. If it is a keyword too, the
  /// compiler's message names it.
  void add(std::string_view type, const std::string& name, const std::string& value) {
    if (!names_.insert(name).second) {
      fail(ErrorKind::job, "p.{} would have two meanings; rename that entry of params or tables",
           name);
    }
    const std::string origin = fmt::format("#line 1 \"the name {}\"\n", name);
    members_.declarations += fmt::format("{}  {} {};\n", origin, type, name);
    members_.assignments += fmt::format("{}  p.{} = {};\n", origin, name, value);
  }

  PixelMembers members_;
  std::set<std::string> names_{"x", "y", "millrace"};
  std::string constants_;
  std::size_t constant_floats_ = 0;
};

}  // namespace

PixelMembers pixel_members(const graph::Arguments& arguments, double white,
                           SampleType sample_type) {
  MemberWriter writer;
  if (arguments.has("params")) {
    for (const auto& [name, value] : arguments.named_numbers("params")) {
      writer.add_number(name, value, sample_type);
    }
  }
  if (arguments.has("tables")) {
    std::vector<const graph::Named<std::vector<double>>::value_type*> smallest_first;
    for (const auto& table : arguments.tables("tables")) {
      smallest_first.push_back(&table);
    }
    std::ranges::stable_sort(smallest_first, {},
                             [](const auto* table) { return table->second.size(); });
    for (const auto* table : smallest_first) {
      writer.add_table(table->first, table->second);
    }
  }
  writer.offer("int", "width", "width");
  writer.offer("int", "height", "height");
  writer.offer("int", "radius", std::to_string(arguments.integer("radius")));
  writer.offer("float", "white", literal(white, SampleType::float32));
  return std::move(writer).members();
}

}  // namespace millrace::stages
