#include <algorithm>
#include <cstdint>
#include <regex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/error.hpp"
#include "core/sample_type.hpp"
#include "core/text.hpp"
#include "core/units.hpp"
#include "graph/graph.hpp"
#include "graph/pixel_rules.hpp"
#include "graph/registry.hpp"
#include "graph/stored_values.hpp"
#include "stages/builtin.hpp"
#include "stages/custom/kernel_rewriting.hpp"
#include "stages/stacks/plane_windows.hpp"

namespace millrace::stages {
namespace {

using namespace graph;

/// The limits of what a user's kernel may access.
struct KernelBounds {
  int radius_px = 0;
  int input_bands = 0;
  int bands = 0;
  std::int64_t scratch_floats = 0;
  std::vector<TableSize> tables;
  std::optional<int> radius_z;  ///< Empty if the kernel reads only its own plane.
};

/// The kinds of out-of-range access. One more kind for each table follows these.
enum class Fault { reach, get_band, put_band, scratch, depth };
constexpr std::int64_t first_table_fault = 5;

std::string fault_text(std::int64_t fault, std::int64_t evidence, const KernelBounds& bounds) {
  const std::int64_t index = evidence - 0x80000000;
  if (fault >= first_table_fault) {
    const TableSize& table = bounds.tables.at(fault - first_table_fault);
    return fmt::format("the table {} has the index {}, but its length is {}", table.name, index,
                       table.length);
  }
  switch (static_cast<Fault>(fault)) {
    case Fault::reach:
      return fmt::format("get() reaches {}, {} from its pixel, but the radius is {}",
                         (evidence >> 16) - 0x8000, (evidence & 0xffff) - 0x8000, bounds.radius_px);
    case Fault::get_band:
      return fmt::format("get() reads band {}, but the input has {}", index, bounds.input_bands);
    case Fault::put_band:
      return fmt::format("put() writes band {}, but bands is {}", index, bounds.bands);
    case Fault::depth:
      return fmt::format("get3() reaches {} along z, but radius_z is {}", index,
                         bounds.radius_z.value_or(0));
    case Fault::scratch:
      break;
  }
  return fmt::format("SCRATCH() has the index {}, but scratch is {}", index, bounds.scratch_floats);
}

/// Returns the number of lines that have counters of their own in fault_counters().
int checked_lines(const UsersCode& code) {
  return static_cast<int>(std::ranges::count(code.text, '\n')) + 1;
}

/// Returns the counters in which kernels/custom/kernel.cl records out-of-range accesses. Their host
/// step throws ErrorKind::kernel, naming the first line that made one.
Counters fault_counters(const UsersCode& code, const KernelBounds& bounds) {
  const std::int64_t lines = checked_lines(code);
  const std::int64_t faults = first_table_fault + std::ssize(bounds.tables);
  const auto read = [lines, faults, bounds, place = code.place,
                     file = code.file](std::span<const std::uint64_t> counts) {
    for (std::int64_t line = 0; line < lines; ++line) {
      for (std::int64_t fault = 0; fault < faults; ++fault) {
        if (const std::uint64_t evidence = counts[fault * lines + line]; evidence != 0) {
          fail(ErrorKind::kernel, "{}: kernel: {}:{}: {}", place, file, line + 1,
               fault_text(fault, static_cast<std::int64_t>(evidence), bounds));
        }
      }
    }
  };
  return {.maxima = faults * lines, .read = read};
}

/// The members of `Pixel` beyond x and y, as OpenCL C: the job's `params` and `tables`, and those
/// facts about the image whose names are not taken.
struct PixelMembers {
  std::string definitions;   ///< Defines the tables that are in constant memory.
  std::string declarations;  ///< Declares the members of the struct.
  /// Sets the members of `p`, using `width`, `height`, `params` and the Window `tables`.
  std::string assignments;
  LaunchReals params{{0}};             ///< It starts with a 0, since OpenCL has no empty arrays.
  std::vector<double> global_numbers;  ///< The contents of the Window `tables`.
};

/// Every device has 64 KiB of constant memory. The rest is for the kernel's own constants.
constexpr std::size_t most_constant_floats = 48 * kib / sizeof(float);

class MemberWriter {
 public:
  void add_number(const std::string& name, double value) {
    add("Sample", name, fmt::format("params[{}]", members_.params.values.size()));
    members_.params.values.push_back(value);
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
    // All tables share one array, because a device may allow only eight.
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
  std::set<std::string> names_{"x", "y", "millrace", "millrace_planes"};
  std::string constants_;
  std::size_t constant_floats_ = 0;
};

/// Throws ErrorKind::job if two members would have one name.
PixelMembers pixel_members(const Arguments& arguments, double white) {
  MemberWriter writer;
  if (arguments.has("params")) {
    for (const auto& [name, value] : arguments.named_numbers("params")) {
      writer.add_number(name, value);
    }
  }
  if (arguments.has("tables")) {
    std::vector<const Named<std::vector<double>>::value_type*> smallest_first;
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
  if (arguments.has("radius_z")) {
    writer.offer("int", "z", "own_position(taps)");
    writer.offer("int", "depth", "depth");
    writer.offer("int", "radius_z", std::to_string(arguments.integer("radius_z")));
  }
  return std::move(writer).members();
}

UsersCode users_code(const Context& context) {
  const Arguments& arguments = context.arguments();
  if (arguments.has("source") == arguments.has("code")) {
    fail(ErrorKind::job, "give either source, which is a file, or code, which is its text");
  }
  UsersCode code{.file = "code", .place = context.place()};
  if (arguments.has("source")) {
    code.file = arguments.file("source").name;
    code.text = without_byte_order_mark(arguments.file("source").bytes.text());
  } else {
    code.text = arguments.text("code");
  }
  if (!std::regex_search(code.text, std::regex(R"(\bpixel\s{0,99}\()"))) {
    fail(ErrorKind::job, "{} has no function 'void pixel(Pixel p)'", code.file);
  }
  // Neither the program cache nor a resumed batch would notice a change to an included file.
  if (std::regex_search(code.text, std::regex(R"((^|\n)[ \t]{0,99}#[ \t]{0,99}include\b)"))) {
    fail(ErrorKind::job, "{} has an #include; put all the code in one file", code.file);
  }
  return code;
}

std::vector<TableSize> table_sizes(const Arguments& arguments) {
  std::vector<TableSize> sizes;
  if (arguments.has("tables")) {
    for (const auto& [name, numbers] : arguments.tables("tables")) {
      sizes.push_back({name, numbers.size()});
    }
  }
  return sizes;
}

/// The type of get() and of `params`. It is float32 unless that would round the input's samples.
SampleType kernel_sample_type(const Context& context) {
  const SampleType input = context.has_input() ? context.input().info.type : SampleType::float32;
  return traits(input).bytes >= 4 && input != SampleType::float32 ? context.float_type()
                                                                  : SampleType::float32;
}

/// Generates the type Pixel, and the routine that passes one to the user's function.
std::string pixel_glue(const KernelBounds& bounds, int lines, PixelMembers members,
                       SampleType sample_type) {
  const bool has_window = bounds.input_bands > 0 && !bounds.radius_z;
  std::string in_parameters = has_window ? "Window in, " : "";
  if (bounds.radius_z) {
    in_parameters = "TypedWindow in, Window taps, ";
    members.declarations += "  PixelPlanes millrace_planes;\n";
    members.assignments += fmt::format(
        "  const PixelPlanes planes = {{in, taps, {}}};\n  p.millrace_planes = planes;\n",
        *bounds.radius_z);
  }
  return fmt::format(
      "#define BANDS {bands}\n#define INPUT_BANDS {input_bands}\n"
      "typedef {sample} Sample;\n"
      "{definitions}typedef struct {{\n  PixelContext millrace;\n  int x;\n  int "
      "y;\n{declarations}}} Pixel;\n"
      "INLINE void pixel(Pixel p);\n"
      "INLINE void users_pixel(Place place, {in_parameter}{tables_parameter}int width, int height, "
      "const real* params, {depth_parameter}Kit kit) {{\n"
      "  const PixelContext context = {{{in}, kit, place.x, place.y, {radius}, INPUT_BANDS, BANDS, "
      "{lines}}};\n"
      "  Pixel p;\n  p.millrace = context;\n  p.x = place.x;\n  p.y = place.y;\n{assignments}"
      "  clear_pixel(context);\n  pixel(p);\n}}\n",
      fmt::arg("sample", sample_type == SampleType::float32 ? "float" : "real"),
      fmt::arg("bands", bounds.bands), fmt::arg("input_bands", bounds.input_bands),
      fmt::arg("radius", bounds.radius_px), fmt::arg("definitions", members.definitions),
      fmt::arg("declarations", members.declarations), fmt::arg("in_parameter", in_parameters),
      fmt::arg("depth_parameter", bounds.radius_z ? "int depth, " : ""),
      fmt::arg("tables_parameter", members.global_numbers.empty() ? "" : "Window tables, "),
      fmt::arg("in", has_window ? "in" : "kit.out"), fmt::arg("lines", lines),
      fmt::arg("assignments", members.assignments));
}

/// Describes the result, except for its node.
Image kernel_result(Context& context) {
  const Arguments& arguments = context.arguments();
  if (arguments.has("width") != arguments.has("height")) {
    fail(ErrorKind::job, "give both width and height to make an image, or neither to work on one");
  }
  Image model =
      context.has_input()
          ? use_physical_values(context)
          : Image{.info = {.size = {arguments.integer("width"), arguments.integer("height")},
                           .white = 1}};
  if (arguments.has("bands")) {
    set_band_count(model.info, static_cast<int>(arguments.integer("bands")));
  }
  Image result = precise_float_image(context, model, 0);
  result.may_be_missing = true;
  return result;
}

std::optional<ScratchIn> scratch_in_argument(const Arguments& arguments) {
  const auto* found = std::ranges::find(scratch_in_names, arguments.text("scratch_in"));
  return found == scratch_in_names.end()
             ? std::nullopt
             : std::optional(static_cast<ScratchIn>(found - scratch_in_names.begin()));
}

Image build_kernel(Context& context) {
  const Arguments& arguments = context.arguments();
  Image result = kernel_result(context);
  const Size size = result.info.size;
  UsersCode code = users_code(context);
  const KernelBounds bounds{static_cast<int>(arguments.integer("radius")),
                            context.has_input() ? context.input().info.bands : 0,
                            result.info.bands,
                            arguments.integer("scratch"),
                            table_sizes(arguments),
                            radius_z_argument(context)};
  if (bounds.radius_z && !context.has_input()) {
    fail(ErrorKind::job, "a kernel that makes an image reads none, so it takes no radius_z");
  }
  const SampleType sample_type = kernel_sample_type(context);
  code.original_text = code.text;
  code.text = with_guarded_tables(code.text, bounds.tables);
  if (sample_type == SampleType::float64) {
    code.text = with_common_argument_types(code.text);
  }
  const bool checks = arguments.flag("check");
  PixelMembers members = pixel_members(arguments, result.info.white);
  // The cost of a user's code is unknown. This guess only keeps chunks from being mostly halo.
  constexpr double guessed_cost = 100;
  Call call{.file = bounds.radius_z ? "kernel_in_depth" : "kernel",
            .function = "users_pixel",
            .arguments = {LaunchInt{size.width}, LaunchInt{size.height}, members.params},
            .cost = guessed_cost,
            .source = pixel_glue(bounds, checks ? checked_lines(code) : 0, members, sample_type),
            .routine = Routine{bounds.scratch_floats, scratch_in_argument(arguments),
                               checks ? fault_counters(code, bounds) : Counters(), code},
            .marks_missing = std::regex_search(code.text, std::regex(R"(\b(NAN|NODATA|nan)\b)"))};

  std::vector<Operand> windows;
  if (bounds.radius_z) {
    const NodeId input = context.input().node;
    const Edge edge = edge_argument(context);
    windows = add_box_window(context, input, bounds.radius_px,
                             neighbouring_planes(context, input, *bounds.radius_z, edge), edge)
                  .operands();
    call.arguments.emplace_back(LaunchInt{context.node(input).axes.size_along('Z')});
  } else if (context.has_input()) {
    windows.push_back(neighbourhood(context.input().node, bounds.radius_px, bounds.radius_px,
                                    edge_argument(context)));
  }
  if (!members.global_numbers.empty()) {
    windows.push_back(context.add_numbers(std::move(members.global_numbers), true));
  }
  result.node = context.add(size, bounds.bands, std::move(windows), std::move(call));
  return result;
}

}  // namespace

Definition kernel_stage() {
  std::vector<std::string> memories{"auto"};
  memories.insert(memories.end(), scratch_in_names.begin(), scratch_in_names.end());
  return {.name = "kernel",
          .summary = "Runs your own OpenCL C function for each pixel",
          .parameters =
              {{.name = "source",
                .kind = Kind::file,
                .help = "It defines void pixel(Pixel p)",
                .is_code = true},
               {.name = "code",
                .kind = Kind::text,
                .help = "The same, written in the job",
                .is_code = true},
               {.name = "radius",
                .kind = Kind::integer,
                .help = "How far get() reaches",
                .fallback = 0.0,
                .minimum = 0,
                .maximum = 4096},
               {.name = "bands",
                .kind = Kind::integer,
                .help = "How many it writes; the input's if not given",
                .minimum = 1,
                .maximum = max_bands},
               {.name = "params", .kind = Kind::named_numbers, .help = "Each is the float p.NAME"},
               {.name = "tables",
                .kind = Kind::tables,
                .help = "Each is the floats p.NAME[i], of which there are p.NAME_length"},
               {.name = "scratch",
                .kind = Kind::integer,
                .help = "Floats of working memory for each pixel: SCRATCH(p, i)",
                .fallback = 0.0,
                .minimum = 0,
                .maximum = 1 << 24},
               {.name = "scratch_in",
                .kind = Kind::choice,
                .help = "The memory that holds them",
                .fallback = std::string("auto"),
                .choices = memories},
               {.name = "check",
                .kind = Kind::boolean,
                .help = "Fails, naming the line, if get(), put(), SCRATCH() or an index "
                        "into a table goes out of range",
                .fallback = false},
               pixels_parameter("width", 1, "With height, it makes an image and takes none"),
               pixels_parameter("height", 1, "See width"),
               edge_parameter(),
               radius_z_parameter(4096,
                                  "How many slices get3() reaches; it also gives p.z and p.depth")},
          .takes = Takes::image_or_nothing,
          .result = "float32, or float64 at that precision",
          .examples = {"{radius: 1, bands: 1, params: {gain: 0.5}, code: 'void pixel(Pixel p) { "
                       "put(p, 0, p.gain * (get(p, 1, 1, 0) - get(p, -1, -1, 0))); }'}",
                       "{width: 93, height: 50, scratch: 70, check: true, tables: {ramp: [1, 2, "
                       "4]}, code: 'void pixel(Pixel p) { SCRATCH(p, p.x % 70) += p.ramp[p.y % 3]; "
                       "put(p, 0, SCRATCH(p, 9) + p.x); }'}",
                       "{scratch: 5, scratch_in: global, code: 'void pixel(Pixel p) { SCRATCH(p, "
                       "4) += get(p, 0, 0, 1); put(p, 1, SCRATCH(p, 4)); }'}",
                       "{radius: 1, radius_z: 1, bands: 1, code: 'void pixel(Pixel p) { put(p, 0, "
                       "get3(p, 1, 0, 1, 0) - get3(p, 0, -1, -1, 0) + p.z); }'}"},
          .build = build_kernel};
}

}  // namespace millrace::stages
